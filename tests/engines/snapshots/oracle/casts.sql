-- Written by test_snapshots.py. Statements of a form that has been shown are left out.

CREATE TABLE "IA_FILES" ("ID" VARCHAR2(4000), "AMOUNT" VARCHAR2(4000), "RATIO" VARCHAR2(4000),
      "PAID" VARCHAR2(4000), "DAY" VARCHAR2(4000), "SEEN" VARCHAR2(4000), "AUDIT__INGEST_TIMESTAMP"
      TIMESTAMP(6), "AUDIT__UPDATE_TIMESTAMP" TIMESTAMP(6), "AUDIT__BATCH_ID" VARCHAR2(4000),
      "AUDIT__SOURCE_FILE" VARCHAR2(4000), "AUDIT__ROW_NUMBER" NUMBER(19));

CREATE TABLE "IA_STAGED" NOLOGGING AS
SELECT "ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN
    "AUDIT__RAW_0" END AS "AUDIT__RAW_0", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_1"
    END AS "AUDIT__RAW_1", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_2" END AS
    "AUDIT__RAW_2", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_3" END AS "AUDIT__RAW_3",
    CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_4" END AS "AUDIT__RAW_4", CASE WHEN
    "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_5" END AS "AUDIT__RAW_5",
    "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
    "AUDIT__COUNTED", "AUDIT__COLUMN", "AUDIT__IS_DELETE", "AUDIT__NULLED", "AUDIT__IRREGULAR_0",
    "AUDIT__IRREGULAR_1", "AUDIT__IRREGULAR_2", "AUDIT__IRREGULAR_3", CASE WHEN "AUDIT__COLUMN" IS
    NOT NULL THEN NULL ELSE CAST(1 AS NUMBER(19)) END AS "AUDIT__RANK"
FROM (
  SELECT *
  FROM (
    SELECT c."ID", c."AMOUNT", c."RATIO", c."PAID", c."DAY", c."SEEN", c."AUDIT__RAW_0",
        c."AUDIT__RAW_1", c."AUDIT__RAW_2", c."AUDIT__RAW_3", c."AUDIT__RAW_4", c."AUDIT__RAW_5",
        c."AUDIT__INGEST_TIMESTAMP", c."AUDIT__UPDATE_TIMESTAMP", c."AUDIT__SOURCE_FILE",
        c."AUDIT__ROW_NUMBER", c."AUDIT__COUNTED", CASE WHEN c."ID" IS NULL THEN 'id' WHEN 1 = 0
        THEN NULL WHEN "AUDIT__FAILED_1" = 1 THEN 'amount' WHEN "AUDIT__FAILED_2" = 1 THEN 'ratio'
        WHEN "AUDIT__FAILED_3" = 1 THEN 'paid' WHEN "AUDIT__FAILED_4" = 1 THEN 'day' WHEN
        "AUDIT__FAILED_5" = 1 THEN 'seen' END AS "AUDIT__COLUMN", CASE WHEN 1 = 0 THEN 1 ELSE 0 END
        AS "AUDIT__IS_DELETE", 0 AS "AUDIT__NULLED", CASE WHEN "AUDIT__FAILED_0" = 1 THEN 1 ELSE 0
        END AS "AUDIT__IRREGULAR_0", CASE WHEN "AUDIT__FAILED_1" = 1 THEN 1 ELSE 0 END AS
        "AUDIT__IRREGULAR_1", CASE WHEN "AUDIT__FAILED_2" = 1 THEN 1 ELSE 0 END AS
        "AUDIT__IRREGULAR_2", CASE WHEN "AUDIT__FAILED_5" = 1 THEN 1 ELSE 0 END AS
        "AUDIT__IRREGULAR_3"
    FROM (
      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
          "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
          "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0" AS "ID",
          "AUDIT__QUICK_1" AS "AMOUNT", "AUDIT__QUICK_2" AS "RATIO", COALESCE("AUDIT__QUICK_3",
            "AUDIT__STEP_3") AS "PAID", COALESCE("AUDIT__QUICK_4", "AUDIT__STEP_4") AS "DAY",
          "AUDIT__QUICK_5" AS "SEEN", CASE WHEN "AUDIT__QUICK_0" IS NULL AND "AUDIT__RAW_0" IS NOT
          NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_0", CASE WHEN "AUDIT__QUICK_1" IS NULL AND
          "AUDIT__RAW_1" IS NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_1", CASE WHEN
          "AUDIT__QUICK_2" IS NULL AND "AUDIT__RAW_2" IS NOT NULL THEN 1 ELSE 0 END AS
          "AUDIT__FAILED_2", CASE WHEN COALESCE("AUDIT__QUICK_3", "AUDIT__STEP_3") IS NULL AND CASE
          WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_3", '<white space>'), '<white space>')) IN ('NULL',
            '\N') THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_3", '<white space>'),
                '<white space>')), '') END IS NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_3", CASE
          WHEN COALESCE("AUDIT__QUICK_4", "AUDIT__STEP_4") IS NULL AND CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                '<white space>'), '<white space>')) IN ('NULL', '\N') THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                  '<white space>'), '<white space>')), '') END IS NOT NULL THEN 1 ELSE 0 END AS
          "AUDIT__FAILED_4", CASE WHEN "AUDIT__QUICK_5" IS NULL AND "AUDIT__RAW_5" IS NOT NULL THEN
          1 ELSE 0 END AS "AUDIT__FAILED_5"
      FROM (
        SELECT *
        FROM (
          SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
              "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
              "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
              "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
              "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN CASE
              WHEN REGEXP_LIKE("AUDIT__STEP_4",
                '^((([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9][.][0-9]{6}[|](AM|PM)?[|]([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?)\z',
                'cn') AND (SUBSTR("AUDIT__STEP_4", 28, 1) = '|' OR SUBSTR("AUDIT__STEP_4", 12, 2)
                BETWEEN '01' AND '12') AND REGEXP_LIKE("AUDIT__STEP_4",
                '^(.{11}(00:00:00[.]0{6}[|][|]|12:00:00[.]0{6}[|]AM[|]).*)\z', 'cn') THEN TO_DATE(SUBSTR("AUDIT__STEP_4",
                  1, 10), 'YYYY-MM-DD') END END AS "AUDIT__STEP_4"
          FROM (
            SELECT *
            FROM (
              SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
                  "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                  "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                  "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                  "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN
                  REGEXP_REPLACE(REGEXP_REPLACE("AUDIT__STEP_4", '^([0-9]+)[|]([0-9]+)[|](.*)\z',
                      '\1|0\2|0\3', 1, 1, 'cn'),
                    '^([0-9]{4})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]([0-9]{6})0*([|].*)\z',
                    '\1-\2-\3 \4:\5:\6.\7\8', 1, 1, 'cn') END AS "AUDIT__STEP_4"
              FROM (
                SELECT *
                FROM (
                  SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                      "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                      "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                      "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                      "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE
                      WHEN "AUDIT__STEP_4" IS NOT NULL THEN REPLACE(CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                          '^([^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*)\z', 'cn') THEN NULL WHEN REGEXP_LIKE("AUDIT__STEP_4",
                          '^(([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?)\z',
                          'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                          '^([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?\z',
                          '\1|0\2|0\3|00\4|\6#|\7|\9', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                          '^(([0-9]+[|][0-9]+[|][0-9]+)[|])\z', 'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                          '^([0-9]+[|][0-9]+[|][0-9]+)[|]\z', '\1|00|00|00|#||', 1, 1, 'cn') END,
                        '#', '000000') END AS "AUDIT__STEP_4"
                  FROM (
                    SELECT *
                    FROM (
                      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                          "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                          "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                          "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                          "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__STEP_3",
                          CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                            '^([0-9]+[|][A-Z].*)\z', 'cn') THEN SUBSTR("AUDIT__STEP_4", 1, 5) ||
                          CASE SUBSTR("AUDIT__STEP_4", 6, 3) WHEN 'JAN' THEN '1' WHEN 'FEB' THEN '2'
                          WHEN 'MAR' THEN '3' WHEN 'APR' THEN '4' WHEN 'MAY' THEN '5' WHEN 'JUN'
                          THEN '6' WHEN 'JUL' THEN '7' WHEN 'AUG' THEN '8' WHEN 'SEP' THEN '9' WHEN
                          'OCT' THEN '10' WHEN 'NOV' THEN '11' WHEN 'DEC' THEN '12' END ||
                          REGEXP_REPLACE("AUDIT__STEP_4", '^[0-9]+[|][A-Z]+(.*)\z', '\1', 1, 1, 'cn')
                          ELSE "AUDIT__STEP_4" END END AS "AUDIT__STEP_4"
                      FROM (
                        SELECT *
                        FROM (
                          SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                              "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                              "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                              "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1",
                              "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                              "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT
                              NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                '^((69|[7-9][0-9])[|].*)\z', 'cn') THEN '19' || "AUDIT__STEP_4" WHEN
                              REGEXP_LIKE("AUDIT__STEP_4", '^([0-9]{2}[|].*)\z', 'cn') THEN '20' ||
                              "AUDIT__STEP_4" ELSE "AUDIT__STEP_4" END END AS "AUDIT__STEP_4"
                          FROM (
                            SELECT *
                            FROM (
                              SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                                  "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                                  "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE",
                                  "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                                  "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3",
                                  "AUDIT__QUICK_4", "AUDIT__QUICK_5", CASE WHEN "AUDIT__STEP_3" IS
                                  NOT NULL THEN CASE WHEN "AUDIT__STEP_3" IN ('TRUE', 'T', 'YES',
                                    'Y', 'ON', '1') THEN 1 WHEN "AUDIT__STEP_3" IN ('FALSE', 'F',
                                    'NO', 'N', 'OFF', '0') THEN 0 END END AS "AUDIT__STEP_3", CASE
                                  WHEN "AUDIT__STEP_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4}))\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4})\z',
                                    '\3|\2|\1|0:00:00.0  ', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?\z',
                                    '\1|\2|\3|\4', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*))\z', 'cn') THEN
                                  REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)\z',
                                    '\1|\2|\3|\4', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?\z',
                                    '\1|\2|\3|\4:\5:\6\7', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?)\z', 'cn') THEN
                                  REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?\z', '\1|\2|\3|\4', 1,
                                    1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?\z',
                                    '\5|\4|\3|\6', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?\z',
                                    '\5|\3|\4|\6', 1, 1, 'cn') END END AS "AUDIT__STEP_4"
                              FROM (
                                SELECT *
                                FROM (
                                  SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2",
                                      "AUDIT__RAW_3", "AUDIT__RAW_4", "AUDIT__RAW_5",
                                      "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                                      "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED",
                                      "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                                      "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", CASE
                                      WHEN "AUDIT__STEP_3" IS NOT NULL THEN TRANSLATE("AUDIT__STEP_3",
                                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS
                                      "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN
                                      TRANSLATE("AUDIT__STEP_4", '０１２３４５６７８９＋－−．，／：　  ’',
                                        '0123456789+--.,/:   ''') END AS "AUDIT__STEP_4"
                                  FROM (
                                    SELECT *
                                    FROM (
                                      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2",
                                          "AUDIT__RAW_3", "AUDIT__RAW_4", "AUDIT__RAW_5",
                                          "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                                          "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                                          "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1",
                                          "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                                          "AUDIT__QUICK_5", CASE WHEN "AUDIT__QUICK_3" IS NULL THEN
                                          CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_3",
                                                '<white space>'), '<white space>')) IN ('NULL', '\N')
                                          THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_3",
                                                  '<white space>'), '<white space>')), '') END END
                                          AS "AUDIT__STEP_3", CASE WHEN "AUDIT__QUICK_4" IS NULL
                                          THEN CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                                                '<white space>'), '<white space>')) IN ('NULL', '\N')
                                          THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                                                  '<white space>'), '<white space>')), '') END END
                                          AS "AUDIT__STEP_4"
                                      FROM (
                                        SELECT *
                                        FROM (
                                          SELECT c.*, CASE WHEN REGEXP_LIKE("AUDIT__RAW_0",
                                                '^(-?[0-9]{1,9})\z', 'cn') THEN CAST("AUDIT__RAW_0"
                                                AS NUMBER(10)) END AS "AUDIT__QUICK_0", CASE WHEN
                                              REGEXP_LIKE("AUDIT__RAW_1",
                                                '^(-?[0-9]{1,7}([.][0-9]{1,2})?)\z', 'cn') THEN CAST("AUDIT__RAW_1"
                                                AS NUMBER(9,2)) END AS "AUDIT__QUICK_1", CASE WHEN
                                              REGEXP_LIKE("AUDIT__RAW_2",
                                                '^(-?[0-9]{1,18}([.][0-9]{1,18})?)\z', 'cn') THEN
                                              CAST("AUDIT__RAW_2" AS BINARY_DOUBLE) END AS
                                              "AUDIT__QUICK_2", CAST(NULL AS NUMBER(1)) AS
                                              "AUDIT__QUICK_3", CAST(NULL AS DATE) AS
                                              "AUDIT__QUICK_4", CASE WHEN REGEXP_LIKE("AUDIT__RAW_5",
                                                '^((([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,6})?)\z',
                                                'cn') THEN FROM_TZ(TO_TIMESTAMP("AUDIT__RAW_5",
                                                  'YYYY-MM-DD HH24:MI:SS.FF'), '+00:00') END AS
                                              "AUDIT__QUICK_5"
                                          FROM (
                                            SELECT b."ID" AS "AUDIT__RAW_0", b."AMOUNT" AS
                                                "AUDIT__RAW_1", b."RATIO" AS "AUDIT__RAW_2",
                                                b."PAID" AS "AUDIT__RAW_3", b."DAY" AS
                                                "AUDIT__RAW_4", b."SEEN" AS "AUDIT__RAW_5", CAST(b."AUDIT__INGEST_TIMESTAMP"
                                                  AS TIMESTAMP(6)) AS "AUDIT__INGEST_TIMESTAMP",
                                                CAST(b."AUDIT__UPDATE_TIMESTAMP" AS TIMESTAMP(6)) AS
                                                "AUDIT__UPDATE_TIMESTAMP", b."AUDIT__SOURCE_FILE",
                                                b."AUDIT__ROW_NUMBER", 1 AS "AUDIT__COUNTED"
                                            FROM "BRONZE_T" b
                                            WHERE b."AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
                                                '2026-01-01 00:00:00' AND ((1 = 1))) c) f
                                        WHERE ROWNUM >= 1) c) f
                                    WHERE ROWNUM >= 1) c) f
                                WHERE ROWNUM >= 1) c) f
                            WHERE ROWNUM >= 1) c) f
                        WHERE ROWNUM >= 1) c) f
                    WHERE ROWNUM >= 1) c) f
                WHERE ROWNUM >= 1) c) f
            WHERE ROWNUM >= 1) c) f
        WHERE ROWNUM >= 1) c) c) f
  WHERE ROWNUM >= 1) m;

SELECT COALESCE(SUM(CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__COLUMN" IS NULL AND "AUDIT__RANK" IS NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__RANK" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__RANK" > 1 THEN
        1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_0" = 1 THEN 1 ELSE 0 END), 0),
    COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_1" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN
        "AUDIT__IRREGULAR_2" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_3"
        = 1 THEN 1 ELSE 0 END), 0), SUM(CASE WHEN "AUDIT__COLUMN" IS NULL THEN "AUDIT__NULLED" END),
    CASE WHEN MIN("AUDIT__INGEST_TIMESTAMP") < TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP
    '2026-01-01 00:00:00' WHEN MIN("AUDIT__INGEST_TIMESTAMP") > TIMESTAMP '2026-01-01 00:00:00' THEN
    TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MIN("AUDIT__INGEST_TIMESTAMP") AS TIMESTAMP(6)) END,
    CASE WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP '2026-01-01 00:00:00' THEN
      "AUDIT__UPDATE_TIMESTAMP" END) < TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP
    '2026-01-01 00:00:00' WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
      '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) > TIMESTAMP '2026-01-01 00:00:00'
    THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <=
        TIMESTAMP '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) AS TIMESTAMP(6)) END
FROM "IA_STAGED"
WHERE "AUDIT__COUNTED" = 1;

CREATE TABLE "IA_STAGED" NOLOGGING AS
SELECT "ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN
    "AUDIT__RAW_0" END AS "AUDIT__RAW_0", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_1"
    END AS "AUDIT__RAW_1", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_2" END AS
    "AUDIT__RAW_2", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_3" END AS "AUDIT__RAW_3",
    CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_4" END AS "AUDIT__RAW_4", CASE WHEN
    "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_5" END AS "AUDIT__RAW_5",
    "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
    "AUDIT__COUNTED", "AUDIT__COLUMN", "AUDIT__IS_DELETE", "AUDIT__NULLED", "AUDIT__IRREGULAR_0",
    "AUDIT__IRREGULAR_1", "AUDIT__IRREGULAR_2", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN NULL ELSE
    CAST(1 AS NUMBER(19)) END AS "AUDIT__RANK"
FROM (
  SELECT *
  FROM (
    SELECT c."ID", c."AMOUNT", c."RATIO", c."PAID", c."DAY", c."SEEN", c."AUDIT__RAW_0",
        c."AUDIT__RAW_1", c."AUDIT__RAW_2", c."AUDIT__RAW_3", c."AUDIT__RAW_4", c."AUDIT__RAW_5",
        c."AUDIT__INGEST_TIMESTAMP", c."AUDIT__UPDATE_TIMESTAMP", c."AUDIT__SOURCE_FILE",
        c."AUDIT__ROW_NUMBER", c."AUDIT__COUNTED", CASE WHEN c."ID" IS NULL THEN 'id' WHEN 1 = 0
        THEN NULL WHEN "AUDIT__FAILED_1" = 1 THEN 'amount' WHEN "AUDIT__FAILED_2" = 1 THEN 'ratio'
        WHEN "AUDIT__FAILED_3" = 1 THEN 'paid' WHEN "AUDIT__FAILED_4" = 1 THEN 'day' WHEN
        "AUDIT__FAILED_5" = 1 THEN 'seen' END AS "AUDIT__COLUMN", CASE WHEN 1 = 0 THEN 1 ELSE 0 END
        AS "AUDIT__IS_DELETE", 0 AS "AUDIT__NULLED", CASE WHEN "AUDIT__FAILED_0" = 1 THEN 1 ELSE 0
        END AS "AUDIT__IRREGULAR_0", CASE WHEN "AUDIT__FAILED_1" = 1 THEN 1 ELSE 0 END AS
        "AUDIT__IRREGULAR_1", CASE WHEN "AUDIT__FAILED_2" = 1 THEN 1 ELSE 0 END AS
        "AUDIT__IRREGULAR_2"
    FROM (
      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
          "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
          "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0" AS "ID",
          "AUDIT__QUICK_1" AS "AMOUNT", "AUDIT__QUICK_2" AS "RATIO", COALESCE("AUDIT__QUICK_3",
            "AUDIT__STEP_3") AS "PAID", COALESCE("AUDIT__QUICK_4", "AUDIT__STEP_4") AS "DAY",
          COALESCE("AUDIT__QUICK_5", "AUDIT__STEP_5") AS "SEEN", CASE WHEN "AUDIT__QUICK_0" IS NULL
          AND "AUDIT__RAW_0" IS NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_0", CASE WHEN
          "AUDIT__QUICK_1" IS NULL AND "AUDIT__RAW_1" IS NOT NULL THEN 1 ELSE 0 END AS
          "AUDIT__FAILED_1", CASE WHEN "AUDIT__QUICK_2" IS NULL AND "AUDIT__RAW_2" IS NOT NULL THEN
          1 ELSE 0 END AS "AUDIT__FAILED_2", CASE WHEN COALESCE("AUDIT__QUICK_3", "AUDIT__STEP_3")
          IS NULL AND CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_3", '<white space>'), '<white space>'))
          IN ('NULL', '\N') THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_3", '<white space>'),
                '<white space>')), '') END IS NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_3", CASE
          WHEN COALESCE("AUDIT__QUICK_4", "AUDIT__STEP_4") IS NULL AND CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                '<white space>'), '<white space>')) IN ('NULL', '\N') THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                  '<white space>'), '<white space>')), '') END IS NOT NULL THEN 1 ELSE 0 END AS
          "AUDIT__FAILED_4", CASE WHEN COALESCE("AUDIT__QUICK_5", "AUDIT__STEP_5") IS NULL AND CASE
          WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_5", '<white space>'), '<white space>')) IN ('NULL',
            '\N') THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_5", '<white space>'),
                '<white space>')), '') END IS NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_5"
      FROM (
        SELECT *
        FROM (
          SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
              "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
              "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
              "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
              "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN CASE
              WHEN REGEXP_LIKE("AUDIT__STEP_4",
                '^((([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9][.][0-9]{6}[|](AM|PM)?[|]([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?)\z',
                'cn') AND (SUBSTR("AUDIT__STEP_4", 28, 1) = '|' OR SUBSTR("AUDIT__STEP_4", 12, 2)
                BETWEEN '01' AND '12') AND REGEXP_LIKE("AUDIT__STEP_4",
                '^(.{11}(00:00:00[.]0{6}[|][|]|12:00:00[.]0{6}[|]AM[|]).*)\z', 'cn') THEN TO_DATE(SUBSTR("AUDIT__STEP_4",
                  1, 10), 'YYYY-MM-DD') END END AS "AUDIT__STEP_4", CASE WHEN "AUDIT__STEP_5" IS NOT
              NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
                '^((([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9][.][0-9]{6}[|](AM|PM)?[|]([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?)\z',
                'cn') AND (SUBSTR("AUDIT__STEP_5", 28, 1) = '|' OR SUBSTR("AUDIT__STEP_5", 12, 2)
                BETWEEN '01' AND '12') AND NOT REGEXP_LIKE("AUDIT__STEP_5",
                '^((0001-01-01.*[|][+]|9999-12-31.*[|]-)[0-9:]*[1-9].*)\z', 'cn') THEN FROM_TZ((TO_TIMESTAMP(SUBSTR("AUDIT__STEP_5",
                      1, 26), 'YYYY-MM-DD HH24:MI:SS.FF') + NUMTODSINTERVAL(60 * (CASE WHEN
                      REGEXP_LIKE("AUDIT__STEP_5", '^(.{11}(0.|10|11).*PM.*)\z', 'cn') THEN 720 WHEN
                      REGEXP_LIKE("AUDIT__STEP_5", '^(.{11}12.*AM.*)\z', 'cn') THEN -720 ELSE 0 END
                      - 60 * CAST(REGEXP_REPLACE("AUDIT__STEP_5",
                          '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?\z', '\1', 1, 1, 'cn')
                        || '0' || REGEXP_REPLACE("AUDIT__STEP_5",
                          '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?\z', '\2', 1, 1, 'cn')
                        AS NUMBER(10)) - CAST(REGEXP_REPLACE("AUDIT__STEP_5",
                          '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?\z', '\1', 1, 1, 'cn')
                        || '0' || REGEXP_REPLACE("AUDIT__STEP_5",
                          '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?\z', '\3', 1, 1, 'cn')
                        AS NUMBER(10))), 'SECOND')), '+00:00') END END AS "AUDIT__STEP_5"
          FROM (
            SELECT *
            FROM (
              SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
                  "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                  "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                  "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                  "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN
                  REGEXP_REPLACE(REGEXP_REPLACE("AUDIT__STEP_4", '^([0-9]+)[|]([0-9]+)[|](.*)\z',
                      '\1|0\2|0\3', 1, 1, 'cn'),
                    '^([0-9]{4})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]([0-9]{6})0*([|].*)\z',
                    '\1-\2-\3 \4:\5:\6.\7\8', 1, 1, 'cn') END AS "AUDIT__STEP_4", CASE WHEN
                  "AUDIT__STEP_5" IS NOT NULL THEN REGEXP_REPLACE(REGEXP_REPLACE("AUDIT__STEP_5",
                      '^([0-9]+)[|]([0-9]+)[|](.*)\z', '\1|0\2|0\3', 1, 1, 'cn'),
                    '^([0-9]{4})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]([0-9]{6})0*([|].*)\z',
                    '\1-\2-\3 \4:\5:\6.\7\8', 1, 1, 'cn') END AS "AUDIT__STEP_5"
              FROM (
                SELECT *
                FROM (
                  SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                      "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                      "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                      "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                      "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE
                      WHEN "AUDIT__STEP_4" IS NOT NULL THEN REPLACE(CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                          '^([^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*)\z', 'cn') THEN NULL WHEN REGEXP_LIKE("AUDIT__STEP_4",
                          '^(([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?)\z',
                          'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                          '^([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?\z',
                          '\1|0\2|0\3|00\4|\6#|\7|\9', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                          '^(([0-9]+[|][0-9]+[|][0-9]+)[|])\z', 'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                          '^([0-9]+[|][0-9]+[|][0-9]+)[|]\z', '\1|00|00|00|#||', 1, 1, 'cn') END,
                        '#', '000000') END AS "AUDIT__STEP_4", CASE WHEN "AUDIT__STEP_5" IS NOT NULL
                      THEN REPLACE(CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
                          '^([^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*)\z', 'cn') THEN NULL WHEN REGEXP_LIKE("AUDIT__STEP_5",
                          '^(([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?)\z',
                          'cn') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                          '^([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?\z',
                          '\1|0\2|0\3|00\4|\6#|\7|\9', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                          '^(([0-9]+[|][0-9]+[|][0-9]+)[|])\z', 'cn') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                          '^([0-9]+[|][0-9]+[|][0-9]+)[|]\z', '\1|00|00|00|#||', 1, 1, 'cn') END,
                        '#', '000000') END AS "AUDIT__STEP_5"
                  FROM (
                    SELECT *
                    FROM (
                      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                          "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                          "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                          "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                          "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__STEP_3",
                          CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                            '^([0-9]+[|][A-Z].*)\z', 'cn') THEN SUBSTR("AUDIT__STEP_4", 1, 5) ||
                          CASE SUBSTR("AUDIT__STEP_4", 6, 3) WHEN 'JAN' THEN '1' WHEN 'FEB' THEN '2'
                          WHEN 'MAR' THEN '3' WHEN 'APR' THEN '4' WHEN 'MAY' THEN '5' WHEN 'JUN'
                          THEN '6' WHEN 'JUL' THEN '7' WHEN 'AUG' THEN '8' WHEN 'SEP' THEN '9' WHEN
                          'OCT' THEN '10' WHEN 'NOV' THEN '11' WHEN 'DEC' THEN '12' END ||
                          REGEXP_REPLACE("AUDIT__STEP_4", '^[0-9]+[|][A-Z]+(.*)\z', '\1', 1, 1, 'cn')
                          ELSE "AUDIT__STEP_4" END END AS "AUDIT__STEP_4", CASE WHEN "AUDIT__STEP_5"
                          IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
                            '^([0-9]+[|][A-Z].*)\z', 'cn') THEN SUBSTR("AUDIT__STEP_5", 1, 5) ||
                          CASE SUBSTR("AUDIT__STEP_5", 6, 3) WHEN 'JAN' THEN '1' WHEN 'FEB' THEN '2'
                          WHEN 'MAR' THEN '3' WHEN 'APR' THEN '4' WHEN 'MAY' THEN '5' WHEN 'JUN'
                          THEN '6' WHEN 'JUL' THEN '7' WHEN 'AUG' THEN '8' WHEN 'SEP' THEN '9' WHEN
                          'OCT' THEN '10' WHEN 'NOV' THEN '11' WHEN 'DEC' THEN '12' END ||
                          REGEXP_REPLACE("AUDIT__STEP_5", '^[0-9]+[|][A-Z]+(.*)\z', '\1', 1, 1, 'cn')
                          ELSE "AUDIT__STEP_5" END END AS "AUDIT__STEP_5"
                      FROM (
                        SELECT *
                        FROM (
                          SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                              "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                              "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                              "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1",
                              "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                              "AUDIT__QUICK_5", "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT
                              NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                '^((69|[7-9][0-9])[|].*)\z', 'cn') THEN '19' || "AUDIT__STEP_4" WHEN
                              REGEXP_LIKE("AUDIT__STEP_4", '^([0-9]{2}[|].*)\z', 'cn') THEN '20' ||
                              "AUDIT__STEP_4" ELSE "AUDIT__STEP_4" END END AS "AUDIT__STEP_4", CASE
                              WHEN "AUDIT__STEP_5" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
                                '^((69|[7-9][0-9])[|].*)\z', 'cn') THEN '19' || "AUDIT__STEP_5" WHEN
                              REGEXP_LIKE("AUDIT__STEP_5", '^([0-9]{2}[|].*)\z', 'cn') THEN '20' ||
                              "AUDIT__STEP_5" ELSE "AUDIT__STEP_5" END END AS "AUDIT__STEP_5"
                          FROM (
                            SELECT *
                            FROM (
                              SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                                  "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                                  "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE",
                                  "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                                  "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3",
                                  "AUDIT__QUICK_4", "AUDIT__QUICK_5", CASE WHEN "AUDIT__STEP_3" IS
                                  NOT NULL THEN CASE WHEN "AUDIT__STEP_3" IN ('TRUE', 'T', 'YES',
                                    'Y', 'ON', '1') THEN 1 WHEN "AUDIT__STEP_3" IN ('FALSE', 'F',
                                    'NO', 'N', 'OFF', '0') THEN 0 END END AS "AUDIT__STEP_3", CASE
                                  WHEN "AUDIT__STEP_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4}))\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4})\z',
                                    '\3|\2|\1|0:00:00.0  ', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?\z',
                                    '\1|\2|\3|\4', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*))\z', 'cn') THEN
                                  REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)\z',
                                    '\1|\2|\3|\4', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?\z',
                                    '\1|\2|\3|\4:\5:\6\7', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?)\z', 'cn') THEN
                                  REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?\z', '\1|\2|\3|\4', 1,
                                    1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?\z',
                                    '\5|\4|\3|\6', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                                    '^(((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                                    '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?\z',
                                    '\5|\3|\4|\6', 1, 1, 'cn') END END AS "AUDIT__STEP_4", CASE WHEN
                                  "AUDIT__STEP_5" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
                                    '^(([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                                    '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?\z',
                                    '\1|\2|\3|\4', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                                    '^(([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*))\z', 'cn') THEN
                                  REGEXP_REPLACE("AUDIT__STEP_5",
                                    '^([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)\z',
                                    '\1|\2|\3|\4', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                                    '^(([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                                    '^([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?\z',
                                    '\1|\2|\3|\4:\5:\6\7', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                                    '^(([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?)\z', 'cn') THEN
                                  REGEXP_REPLACE("AUDIT__STEP_5",
                                    '^([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?\z', '\1|\2|\3|\4', 1,
                                    1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                                    '^(((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                                    '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?\z',
                                    '\5|\4|\3|\6', 1, 1, 'cn') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                                    '^(((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?)\z',
                                    'cn') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                                    '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?\z',
                                    '\5|\3|\4|\6', 1, 1, 'cn') END END AS "AUDIT__STEP_5"
                              FROM (
                                SELECT *
                                FROM (
                                  SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2",
                                      "AUDIT__RAW_3", "AUDIT__RAW_4", "AUDIT__RAW_5",
                                      "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                                      "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED",
                                      "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                                      "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", CASE
                                      WHEN "AUDIT__STEP_3" IS NOT NULL THEN TRANSLATE("AUDIT__STEP_3",
                                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS
                                      "AUDIT__STEP_3", CASE WHEN "AUDIT__STEP_4" IS NOT NULL THEN
                                      TRANSLATE("AUDIT__STEP_4", '０１２３４５６７８９＋－−．，／：　  ’',
                                        '0123456789+--.,/:   ''') END AS "AUDIT__STEP_4", CASE WHEN
                                      "AUDIT__STEP_5" IS NOT NULL THEN TRANSLATE("AUDIT__STEP_5",
                                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS
                                      "AUDIT__STEP_5"
                                  FROM (
                                    SELECT *
                                    FROM (
                                      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2",
                                          "AUDIT__RAW_3", "AUDIT__RAW_4", "AUDIT__RAW_5",
                                          "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                                          "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                                          "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1",
                                          "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                                          "AUDIT__QUICK_5", CASE WHEN "AUDIT__QUICK_3" IS NULL THEN
                                          CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_3",
                                                '<white space>'), '<white space>')) IN ('NULL', '\N')
                                          THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_3",
                                                  '<white space>'), '<white space>')), '') END END
                                          AS "AUDIT__STEP_3", CASE WHEN "AUDIT__QUICK_4" IS NULL
                                          THEN CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                                                '<white space>'), '<white space>')) IN ('NULL', '\N')
                                          THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_4",
                                                  '<white space>'), '<white space>')), '') END END
                                          AS "AUDIT__STEP_4", CASE WHEN "AUDIT__QUICK_5" IS NULL
                                          THEN CASE WHEN UPPER(LTRIM(RTRIM("AUDIT__RAW_5",
                                                '<white space>'), '<white space>')) IN ('NULL', '\N')
                                          THEN NULL ELSE NULLIF(UPPER(LTRIM(RTRIM("AUDIT__RAW_5",
                                                  '<white space>'), '<white space>')), '') END END
                                          AS "AUDIT__STEP_5"
                                      FROM (
                                        SELECT *
                                        FROM (
                                          SELECT c.*, CASE WHEN REGEXP_LIKE("AUDIT__RAW_0",
                                                '^(-?[0-9]{1,9})\z', 'cn') THEN CAST("AUDIT__RAW_0"
                                                AS NUMBER(10)) END AS "AUDIT__QUICK_0", CASE WHEN
                                              REGEXP_LIKE("AUDIT__RAW_1",
                                                '^(-?[0-9]{1,7}([.][0-9]{1,2})?)\z', 'cn') THEN CAST("AUDIT__RAW_1"
                                                AS NUMBER(9,2)) END AS "AUDIT__QUICK_1", CASE WHEN
                                              REGEXP_LIKE("AUDIT__RAW_2",
                                                '^(-?[0-9]{1,18}([.][0-9]{1,18})?)\z', 'cn') THEN
                                              CAST("AUDIT__RAW_2" AS BINARY_DOUBLE) END AS
                                              "AUDIT__QUICK_2", CAST(NULL AS NUMBER(1)) AS
                                              "AUDIT__QUICK_3", CAST(NULL AS DATE) AS
                                              "AUDIT__QUICK_4", CASE WHEN REGEXP_LIKE("AUDIT__RAW_5",
                                                '^((([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,6})?)\z',
                                                'cn') THEN FROM_TZ(TO_TIMESTAMP("AUDIT__RAW_5",
                                                  'YYYY-MM-DD HH24:MI:SS.FF'), '+00:00') END AS
                                              "AUDIT__QUICK_5"
                                          FROM (
                                            SELECT b."ID" AS "AUDIT__RAW_0", b."AMOUNT" AS
                                                "AUDIT__RAW_1", b."RATIO" AS "AUDIT__RAW_2",
                                                b."PAID" AS "AUDIT__RAW_3", b."DAY" AS
                                                "AUDIT__RAW_4", b."SEEN" AS "AUDIT__RAW_5", CAST(b."AUDIT__INGEST_TIMESTAMP"
                                                  AS TIMESTAMP(6)) AS "AUDIT__INGEST_TIMESTAMP",
                                                CAST(b."AUDIT__UPDATE_TIMESTAMP" AS TIMESTAMP(6)) AS
                                                "AUDIT__UPDATE_TIMESTAMP", b."AUDIT__SOURCE_FILE",
                                                b."AUDIT__ROW_NUMBER", 1 AS "AUDIT__COUNTED"
                                            FROM "BRONZE_T" b
                                            WHERE b."AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
                                                '2026-01-01 00:00:00' AND ((1 = 1))) c) f
                                        WHERE ROWNUM >= 1) c) f
                                    WHERE ROWNUM >= 1) c) f
                                WHERE ROWNUM >= 1) c) f
                            WHERE ROWNUM >= 1) c) f
                        WHERE ROWNUM >= 1) c) f
                    WHERE ROWNUM >= 1) c) f
                WHERE ROWNUM >= 1) c) f
            WHERE ROWNUM >= 1) c) f
        WHERE ROWNUM >= 1) c) c) f
  WHERE ROWNUM >= 1) m;

SELECT COALESCE(SUM(CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__COLUMN" IS NULL AND "AUDIT__RANK" IS NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__RANK" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__RANK" > 1 THEN
        1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_0" = 1 THEN 1 ELSE 0 END), 0),
    COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_1" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN
        "AUDIT__IRREGULAR_2" = 1 THEN 1 ELSE 0 END), 0), SUM(CASE WHEN "AUDIT__COLUMN" IS NULL THEN
      "AUDIT__NULLED" END), CASE WHEN MIN("AUDIT__INGEST_TIMESTAMP") < TIMESTAMP
    '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' WHEN MIN("AUDIT__INGEST_TIMESTAMP") >
    TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MIN("AUDIT__INGEST_TIMESTAMP")
      AS TIMESTAMP(6)) END, CASE WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
      '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) < TIMESTAMP '2026-01-01 00:00:00'
    THEN TIMESTAMP '2026-01-01 00:00:00' WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
      '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) > TIMESTAMP '2026-01-01 00:00:00'
    THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <=
        TIMESTAMP '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) AS TIMESTAMP(6)) END
FROM "IA_STAGED"
WHERE "AUDIT__COUNTED" = 1;

SELECT COALESCE(SUM(CASE WHEN "AUDIT__WRITE" = 1 AND "AUDIT__IS_DELETE" = 0 THEN 1 ELSE 0 END), 0),
    COALESCE(SUM(CASE WHEN "AUDIT__WRITE" = 1 AND "AUDIT__IS_DELETE" = 1 AND "AUDIT__INFERRED" = 0
        THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__INFERRED" = 1 THEN 1 ELSE 0 END), 0),
    COALESCE(SUM(CASE WHEN "AUDIT__UNBACKED" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN
        "AUDIT__ACTION" IN ('inserted', 'updated', 'deleted') AND "AUDIT__INFERRED" = 0 AND 1 = 0
        THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__ACTION" = 'inserted' THEN 1 ELSE 0
        END), 0), COALESCE(SUM(CASE WHEN "AUDIT__ACTION" = 'updated' THEN 1 ELSE 0 END), 0),
    COALESCE(SUM(CASE WHEN "AUDIT__ACTION" = 'deleted' THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__ACTION" = 'unchanged' THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN
        "AUDIT__ACTION" = 'stale' THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__ACTION" =
        'updated' AND SUBSTR("AUDIT__DIFFERS", 1, 1) = '1' THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__ACTION" = 'updated' AND SUBSTR("AUDIT__DIFFERS", 2, 1) = '1' THEN 1 ELSE 0 END),
      0), COALESCE(SUM(CASE WHEN "AUDIT__ACTION" = 'updated' AND SUBSTR("AUDIT__DIFFERS", 3, 1) =
        '1' THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__ACTION" = 'updated' AND SUBSTR("AUDIT__DIFFERS",
          4, 1) = '1' THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__ACTION" = 'updated' AND
        SUBSTR("AUDIT__DIFFERS", 5, 1) = '1' THEN 1 ELSE 0 END), 0)
FROM (
  SELECT w."ID", w."AMOUNT", w."RATIO", w."PAID", w."DAY", w."SEEN", w."AUDIT__INGEST_TIMESTAMP",
      w."AUDIT__UPDATE_TIMESTAMP", LOWER(RAWTOHEX(STANDARD_HASH(CASE WHEN LENGTH(REGEXP_REPLACE(TO_CHAR(w."AMOUNT",
                  'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.')) > 0 THEN RAWTOHEX(STANDARD_HASH(REGEXP_REPLACE(TO_CHAR(w."AMOUNT",
                    'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.'), 'SHA256')) ELSE
            '-' END || CASE WHEN LENGTH(TO_CHAR(w."DAY", 'YYYY-MM-DD')) > 0 THEN RAWTOHEX(STANDARD_HASH(TO_CHAR(w."DAY",
                  'YYYY-MM-DD'), 'SHA256')) ELSE '-' END || CASE WHEN LENGTH(CASE WHEN w."PAID" = 1
              THEN 'true' WHEN w."PAID" = 0 THEN 'false' END) > 0 THEN RAWTOHEX(STANDARD_HASH(CASE
                WHEN w."PAID" = 1 THEN 'true' WHEN w."PAID" = 0 THEN 'false' END, 'SHA256')) ELSE
            '-' END || CASE WHEN LENGTH(CASE WHEN w."RATIO" = 0 THEN '0' WHEN ABS(w."RATIO") BETWEEN
              1e-40 AND 1e40 THEN REGEXP_REPLACE(TO_CHAR(TO_NUMBER(CASE w."RATIO" WHEN
                    TO_BINARY_DOUBLE(TO_CHAR(w."RATIO", '9.99999999999999EEEE')) THEN TO_CHAR(w."RATIO",
                      '9.99999999999999EEEE') WHEN TO_BINARY_DOUBLE(TO_CHAR(w."RATIO",
                        '9.999999999999999EEEE')) THEN TO_CHAR(w."RATIO", '9.999999999999999EEEE')
                    ELSE TO_CHAR(w."RATIO", '9.9999999999999999EEEE') END), 'TM9',
                  'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.') ELSE TO_CHAR(w."RATIO") END)
            > 0 THEN RAWTOHEX(STANDARD_HASH(CASE WHEN w."RATIO" = 0 THEN '0' WHEN ABS(w."RATIO")
                BETWEEN 1e-40 AND 1e40 THEN REGEXP_REPLACE(TO_CHAR(TO_NUMBER(CASE w."RATIO" WHEN
                      TO_BINARY_DOUBLE(TO_CHAR(w."RATIO", '9.99999999999999EEEE')) THEN TO_CHAR(w."RATIO",
                        '9.99999999999999EEEE') WHEN TO_BINARY_DOUBLE(TO_CHAR(w."RATIO",
                          '9.999999999999999EEEE')) THEN TO_CHAR(w."RATIO", '9.999999999999999EEEE')
                      ELSE TO_CHAR(w."RATIO", '9.9999999999999999EEEE') END), 'TM9',
                    'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.') ELSE TO_CHAR(w."RATIO")
                END, 'SHA256')) ELSE '-' END || CASE WHEN LENGTH(RTRIM(RTRIM(TO_CHAR(CAST(SYS_EXTRACT_UTC(w."SEEN")
                      AS TIMESTAMP(9)), 'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.')) > 0 THEN RAWTOHEX(STANDARD_HASH(RTRIM(RTRIM(TO_CHAR(CAST(SYS_EXTRACT_UTC(w."SEEN")
                        AS TIMESTAMP(9)), 'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.'), 'SHA256')) ELSE
            '-' END, 'SHA256'))) AS "AUDIT__ROW_HASH", TIMESTAMP '2026-01-01 00:00:00' AS
      "AUDIT__CREATED_AT", TIMESTAMP '2026-01-01 00:00:00' AS "AUDIT__CHANGED_AT", CAST(NULL AS
        NUMBER(9,2)) AS "AUDIT__BEFORE_0", CAST(NULL AS DATE) AS "AUDIT__BEFORE_1", CAST(NULL AS
        NUMBER(1)) AS "AUDIT__BEFORE_2", CAST(NULL AS BINARY_DOUBLE) AS "AUDIT__BEFORE_3", CAST(NULL
        AS TIMESTAMP(6) WITH TIME ZONE) AS "AUDIT__BEFORE_4", CAST(NULL AS VARCHAR2(4000)) AS
      "AUDIT__DIFFERS", CASE WHEN (1 = 0) THEN 'stale' WHEN w."AUDIT__IS_DELETE" = 1 THEN
      'unchanged' ELSE 'inserted' END AS "AUDIT__ACTION", CASE WHEN (1 = 0) OR (1 = 0) THEN 0 ELSE 1
      END AS "AUDIT__WRITE", w."AUDIT__IS_DELETE", 0 AS "AUDIT__INFERRED", 0 AS "AUDIT__UNBACKED"
  FROM "IA_STAGED" w
  WHERE w."AUDIT__RANK" = 1 AND w."AUDIT__COUNTED" = 1) x;

SELECT *
FROM (
  SELECT "AUDIT__ACTION", "AUDIT__DIFFERS", "ID", "AMOUNT", "RATIO", "PAID", CASE WHEN "DAY" < DATE
      '0001-01-01' THEN DATE '0001-01-01' WHEN "DAY" > DATE '9999-12-31' THEN DATE '9999-12-31' ELSE
      CAST("DAY" AS DATE) END AS "DAY", CASE WHEN SYS_EXTRACT_UTC("SEEN") < TIMESTAMP
      '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' WHEN SYS_EXTRACT_UTC("SEEN") >
      TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(SYS_EXTRACT_UTC("SEEN")
        AS TIMESTAMP(6)) END AS "SEEN", "AUDIT__BEFORE_0", CASE WHEN "AUDIT__BEFORE_1" < DATE
      '0001-01-01' THEN DATE '0001-01-01' WHEN "AUDIT__BEFORE_1" > DATE '9999-12-31' THEN DATE
      '9999-12-31' ELSE CAST("AUDIT__BEFORE_1" AS DATE) END AS "AUDIT__BEFORE_1", "AUDIT__BEFORE_2",
      "AUDIT__BEFORE_3", CASE WHEN SYS_EXTRACT_UTC("AUDIT__BEFORE_4") < TIMESTAMP
      '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' WHEN SYS_EXTRACT_UTC("AUDIT__BEFORE_4")
      > TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(SYS_EXTRACT_UTC("AUDIT__BEFORE_4")
        AS TIMESTAMP(6)) END AS "AUDIT__BEFORE_4"
  FROM (
    SELECT w."ID", w."AMOUNT", w."RATIO", w."PAID", w."DAY", w."SEEN", w."AUDIT__INGEST_TIMESTAMP",
        w."AUDIT__UPDATE_TIMESTAMP", LOWER(RAWTOHEX(STANDARD_HASH(CASE WHEN LENGTH(REGEXP_REPLACE(TO_CHAR(w."AMOUNT",
                    'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.')) > 0 THEN RAWTOHEX(STANDARD_HASH(REGEXP_REPLACE(TO_CHAR(w."AMOUNT",
                      'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.'), 'SHA256')) ELSE
              '-' END || CASE WHEN LENGTH(TO_CHAR(w."DAY", 'YYYY-MM-DD')) > 0 THEN RAWTOHEX(STANDARD_HASH(TO_CHAR(w."DAY",
                    'YYYY-MM-DD'), 'SHA256')) ELSE '-' END || CASE WHEN LENGTH(CASE WHEN w."PAID" =
                1 THEN 'true' WHEN w."PAID" = 0 THEN 'false' END) > 0 THEN RAWTOHEX(STANDARD_HASH(CASE
                  WHEN w."PAID" = 1 THEN 'true' WHEN w."PAID" = 0 THEN 'false' END, 'SHA256')) ELSE
              '-' END || CASE WHEN LENGTH(CASE WHEN w."RATIO" = 0 THEN '0' WHEN ABS(w."RATIO")
                BETWEEN 1e-40 AND 1e40 THEN REGEXP_REPLACE(TO_CHAR(TO_NUMBER(CASE w."RATIO" WHEN
                      TO_BINARY_DOUBLE(TO_CHAR(w."RATIO", '9.99999999999999EEEE')) THEN TO_CHAR(w."RATIO",
                        '9.99999999999999EEEE') WHEN TO_BINARY_DOUBLE(TO_CHAR(w."RATIO",
                          '9.999999999999999EEEE')) THEN TO_CHAR(w."RATIO", '9.999999999999999EEEE')
                      ELSE TO_CHAR(w."RATIO", '9.9999999999999999EEEE') END), 'TM9',
                    'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.') ELSE TO_CHAR(w."RATIO")
                END) > 0 THEN RAWTOHEX(STANDARD_HASH(CASE WHEN w."RATIO" = 0 THEN '0' WHEN ABS(w."RATIO")
                  BETWEEN 1e-40 AND 1e40 THEN REGEXP_REPLACE(TO_CHAR(TO_NUMBER(CASE w."RATIO" WHEN
                        TO_BINARY_DOUBLE(TO_CHAR(w."RATIO", '9.99999999999999EEEE')) THEN TO_CHAR(w."RATIO",
                          '9.99999999999999EEEE') WHEN TO_BINARY_DOUBLE(TO_CHAR(w."RATIO",
                            '9.999999999999999EEEE')) THEN TO_CHAR(w."RATIO",
                          '9.999999999999999EEEE') ELSE TO_CHAR(w."RATIO", '9.9999999999999999EEEE')
                        END), 'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.') ELSE
                  TO_CHAR(w."RATIO") END, 'SHA256')) ELSE '-' END || CASE WHEN LENGTH(RTRIM(RTRIM(TO_CHAR(CAST(SYS_EXTRACT_UTC(w."SEEN")
                        AS TIMESTAMP(9)), 'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.')) > 0 THEN
              RAWTOHEX(STANDARD_HASH(RTRIM(RTRIM(TO_CHAR(CAST(SYS_EXTRACT_UTC(w."SEEN") AS TIMESTAMP(9)),
                        'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.'), 'SHA256')) ELSE '-' END, 'SHA256')))
        AS "AUDIT__ROW_HASH", TIMESTAMP '2026-01-01 00:00:00' AS "AUDIT__CREATED_AT", TIMESTAMP
        '2026-01-01 00:00:00' AS "AUDIT__CHANGED_AT", CAST(NULL AS NUMBER(9,2)) AS
        "AUDIT__BEFORE_0", CAST(NULL AS DATE) AS "AUDIT__BEFORE_1", CAST(NULL AS NUMBER(1)) AS
        "AUDIT__BEFORE_2", CAST(NULL AS BINARY_DOUBLE) AS "AUDIT__BEFORE_3", CAST(NULL AS TIMESTAMP(6)
          WITH TIME ZONE) AS "AUDIT__BEFORE_4", CAST(NULL AS VARCHAR2(4000)) AS "AUDIT__DIFFERS",
        CASE WHEN (1 = 0) THEN 'stale' WHEN w."AUDIT__IS_DELETE" = 1 THEN 'unchanged' ELSE
        'inserted' END AS "AUDIT__ACTION", CASE WHEN (1 = 0) OR (1 = 0) THEN 0 ELSE 1 END AS
        "AUDIT__WRITE", w."AUDIT__IS_DELETE", 0 AS "AUDIT__INFERRED", 0 AS "AUDIT__UNBACKED"
    FROM "IA_STAGED" w
    WHERE w."AUDIT__RANK" = 1 AND w."AUDIT__COUNTED" = 1) x
  WHERE "AUDIT__ACTION" = 'inserted' FETCH FIRST 5 ROWS ONLY) s;

CREATE TABLE "SILVER_T__REJECTS" ("ID" VARCHAR2(4000), "AMOUNT" VARCHAR2(4000), "RATIO" VARCHAR2(4000),
      "PAID" VARCHAR2(4000), "DAY" VARCHAR2(4000), "SEEN" VARCHAR2(4000), "AUDIT__INGEST_TIMESTAMP"
      TIMESTAMP(6), "AUDIT__UPDATE_TIMESTAMP" TIMESTAMP(6), "AUDIT__SOURCE_FILE" VARCHAR2(4000),
      "AUDIT__ROW_NUMBER" NUMBER(19,0), "AUDIT__COLUMN" VARCHAR2(4000), "AUDIT__VALUE" VARCHAR2(4000),
      "AUDIT__REASON" VARCHAR2(4000), "AUDIT__REJECT_ID" VARCHAR2(4000), "AUDIT__OUTRANKED" NUMBER(10),
      "AUDIT__BATCH_ID" VARCHAR2(4000), "AUDIT__REJECTED_AT" TIMESTAMP(6), "AUDIT__CLOSED_AT"
      TIMESTAMP(6), "AUDIT__CLOSED_BY" VARCHAR2(4000));

CREATE TABLE "SILVER_T" ("ID" NUMBER(10), "AMOUNT" NUMBER(9,2), "RATIO" BINARY_DOUBLE, "PAID" NUMBER(1),
      "DAY" DATE, "SEEN" TIMESTAMP(6) WITH TIME ZONE, "AUDIT__INGEST_TIMESTAMP" TIMESTAMP(6),
      "AUDIT__UPDATE_TIMESTAMP" TIMESTAMP(6), "AUDIT__ROW_HASH" VARCHAR2(4000), "AUDIT__CREATED_AT"
      TIMESTAMP(6), "AUDIT__CHANGED_AT" TIMESTAMP(6));

-- in a transaction
INSERT INTO "SILVER_T" ("ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", "AUDIT__INGEST_TIMESTAMP",
      "AUDIT__UPDATE_TIMESTAMP", "AUDIT__ROW_HASH", "AUDIT__CREATED_AT", "AUDIT__CHANGED_AT")
SELECT "ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", "AUDIT__INGEST_TIMESTAMP",
    "AUDIT__UPDATE_TIMESTAMP", "AUDIT__ROW_HASH", "AUDIT__CREATED_AT", "AUDIT__CHANGED_AT"
FROM (
  SELECT w."ID", w."AMOUNT", w."RATIO", w."PAID", w."DAY", w."SEEN", w."AUDIT__INGEST_TIMESTAMP",
      w."AUDIT__UPDATE_TIMESTAMP", LOWER(RAWTOHEX(STANDARD_HASH(CASE WHEN LENGTH(REGEXP_REPLACE(TO_CHAR(w."AMOUNT",
                  'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.')) > 0 THEN RAWTOHEX(STANDARD_HASH(REGEXP_REPLACE(TO_CHAR(w."AMOUNT",
                    'TM9', 'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.'), 'SHA256')) ELSE
            '-' END || CASE WHEN LENGTH(TO_CHAR(w."DAY", 'YYYY-MM-DD')) > 0 THEN RAWTOHEX(STANDARD_HASH(TO_CHAR(w."DAY",
                  'YYYY-MM-DD'), 'SHA256')) ELSE '-' END || CASE WHEN LENGTH(CASE WHEN w."PAID" = 1
              THEN 'true' WHEN w."PAID" = 0 THEN 'false' END) > 0 THEN RAWTOHEX(STANDARD_HASH(CASE
                WHEN w."PAID" = 1 THEN 'true' WHEN w."PAID" = 0 THEN 'false' END, 'SHA256')) ELSE
            '-' END || CASE WHEN LENGTH(CASE WHEN w."RATIO" = 0 THEN '0' WHEN ABS(w."RATIO") BETWEEN
              1e-40 AND 1e40 THEN REGEXP_REPLACE(TO_CHAR(TO_NUMBER(CASE w."RATIO" WHEN
                    TO_BINARY_DOUBLE(TO_CHAR(w."RATIO", '9.99999999999999EEEE')) THEN TO_CHAR(w."RATIO",
                      '9.99999999999999EEEE') WHEN TO_BINARY_DOUBLE(TO_CHAR(w."RATIO",
                        '9.999999999999999EEEE')) THEN TO_CHAR(w."RATIO", '9.999999999999999EEEE')
                    ELSE TO_CHAR(w."RATIO", '9.9999999999999999EEEE') END), 'TM9',
                  'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.') ELSE TO_CHAR(w."RATIO") END)
            > 0 THEN RAWTOHEX(STANDARD_HASH(CASE WHEN w."RATIO" = 0 THEN '0' WHEN ABS(w."RATIO")
                BETWEEN 1e-40 AND 1e40 THEN REGEXP_REPLACE(TO_CHAR(TO_NUMBER(CASE w."RATIO" WHEN
                      TO_BINARY_DOUBLE(TO_CHAR(w."RATIO", '9.99999999999999EEEE')) THEN TO_CHAR(w."RATIO",
                        '9.99999999999999EEEE') WHEN TO_BINARY_DOUBLE(TO_CHAR(w."RATIO",
                          '9.999999999999999EEEE')) THEN TO_CHAR(w."RATIO", '9.999999999999999EEEE')
                      ELSE TO_CHAR(w."RATIO", '9.9999999999999999EEEE') END), 'TM9',
                    'NLS_NUMERIC_CHARACTERS=''.,'''), '^(-?)[.]', '\10.') ELSE TO_CHAR(w."RATIO")
                END, 'SHA256')) ELSE '-' END || CASE WHEN LENGTH(RTRIM(RTRIM(TO_CHAR(CAST(SYS_EXTRACT_UTC(w."SEEN")
                      AS TIMESTAMP(9)), 'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.')) > 0 THEN RAWTOHEX(STANDARD_HASH(RTRIM(RTRIM(TO_CHAR(CAST(SYS_EXTRACT_UTC(w."SEEN")
                        AS TIMESTAMP(9)), 'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.'), 'SHA256')) ELSE
            '-' END, 'SHA256'))) AS "AUDIT__ROW_HASH", TIMESTAMP '2026-01-01 00:00:00' AS
      "AUDIT__CREATED_AT", TIMESTAMP '2026-01-01 00:00:00' AS "AUDIT__CHANGED_AT", CAST(NULL AS
        NUMBER(9,2)) AS "AUDIT__BEFORE_0", CAST(NULL AS DATE) AS "AUDIT__BEFORE_1", CAST(NULL AS
        NUMBER(1)) AS "AUDIT__BEFORE_2", CAST(NULL AS BINARY_DOUBLE) AS "AUDIT__BEFORE_3", CAST(NULL
        AS TIMESTAMP(6) WITH TIME ZONE) AS "AUDIT__BEFORE_4", CAST(NULL AS VARCHAR2(4000)) AS
      "AUDIT__DIFFERS", CASE WHEN (1 = 0) THEN 'stale' WHEN w."AUDIT__IS_DELETE" = 1 THEN
      'unchanged' ELSE 'inserted' END AS "AUDIT__ACTION", CASE WHEN (1 = 0) OR (1 = 0) THEN 0 ELSE 1
      END AS "AUDIT__WRITE", w."AUDIT__IS_DELETE", 0 AS "AUDIT__INFERRED", 0 AS "AUDIT__UNBACKED"
  FROM "IA_STAGED" w
  WHERE w."AUDIT__RANK" = 1 AND w."AUDIT__COUNTED" = 1) x
WHERE "AUDIT__WRITE" = 1 AND "AUDIT__IS_DELETE" = 0 ORDER BY "ID";

BEGIN
EXECUTE IMMEDIATE 'DROP TABLE "IA_STAGED" PURGE';
EXECUTE IMMEDIATE 'DROP TABLE "IA_STAGED" PURGE';
EXECUTE IMMEDIATE 'DROP TABLE "IA_REPEATS" PURGE'; END;
