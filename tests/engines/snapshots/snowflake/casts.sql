-- Written by test_snapshots.py. Statements of a form that has been shown are left out.

CREATE TEMPORARY TABLE "IA_STAGED" AS
SELECT "ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN
    "AUDIT__RAW_0" END AS "AUDIT__RAW_0", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_1"
    END AS "AUDIT__RAW_1", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_2" END AS
    "AUDIT__RAW_2", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_3" END AS "AUDIT__RAW_3",
    CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_4" END AS "AUDIT__RAW_4", CASE WHEN
    "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_5" END AS "AUDIT__RAW_5",
    "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
    "AUDIT__COUNTED", "AUDIT__COLUMN", "AUDIT__IS_DELETE", "AUDIT__NULLED", "AUDIT__IRREGULAR_0",
    "AUDIT__IRREGULAR_1", "AUDIT__IRREGULAR_2", "AUDIT__IRREGULAR_3", CASE WHEN "AUDIT__COLUMN" IS
    NOT NULL THEN NULL ELSE ROW_NUMBER() OVER (PARTITION BY "ID" ORDER BY CASE WHEN "AUDIT__COLUMN"
      IS NOT NULL THEN 1 ELSE 0 END, "AUDIT__INGEST_TIMESTAMP" DESC NULLS LAST,
      "AUDIT__UPDATE_TIMESTAMP" DESC NULLS LAST, "AUDIT__SOURCE_FILE" DESC NULLS LAST,
      "AUDIT__ROW_NUMBER" DESC NULLS LAST, "AUDIT__COUNTED" DESC NULLS LAST) END AS "AUDIT__RANK"
FROM (
  SELECT c."ID", c."AMOUNT", c."RATIO", c."PAID", c."DAY", c."SEEN", c."AUDIT__RAW_0",
      c."AUDIT__RAW_1", c."AUDIT__RAW_2", c."AUDIT__RAW_3", c."AUDIT__RAW_4", c."AUDIT__RAW_5",
      c."AUDIT__INGEST_TIMESTAMP", c."AUDIT__UPDATE_TIMESTAMP", c."AUDIT__SOURCE_FILE",
      c."AUDIT__ROW_NUMBER", c."AUDIT__COUNTED", CASE WHEN c."ID" IS NULL THEN 'id' WHEN 1 = 0 THEN
      NULL WHEN "AUDIT__FAILED_1" = 1 THEN 'amount' WHEN "AUDIT__FAILED_2" = 1 THEN 'ratio' WHEN
      "AUDIT__FAILED_3" = 1 THEN 'paid' WHEN "AUDIT__FAILED_4" = 1 THEN 'day' WHEN "AUDIT__FAILED_5"
      = 1 THEN 'seen' END AS "AUDIT__COLUMN", CASE WHEN 1 = 0 THEN 1 ELSE 0 END AS
      "AUDIT__IS_DELETE", 0 AS "AUDIT__NULLED", CASE WHEN "AUDIT__FAILED_0" = 1 THEN 1 ELSE 0 END AS
      "AUDIT__IRREGULAR_0", CASE WHEN "AUDIT__FAILED_1" = 1 THEN 1 ELSE 0 END AS
      "AUDIT__IRREGULAR_1", CASE WHEN "AUDIT__FAILED_2" = 1 THEN 1 ELSE 0 END AS
      "AUDIT__IRREGULAR_2", CASE WHEN "AUDIT__FAILED_5" = 1 THEN 1 ELSE 0 END AS
      "AUDIT__IRREGULAR_3"
  FROM (
    SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
        "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE",
        "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0" AS "ID", "AUDIT__QUICK_1" AS
        "AMOUNT", "AUDIT__QUICK_2" AS "RATIO", COALESCE("AUDIT__QUICK_3", "AUDIT__STEP_3") AS
        "PAID", COALESCE("AUDIT__QUICK_4", "AUDIT__STEP_4") AS "DAY", "AUDIT__QUICK_5" AS "SEEN",
        CASE WHEN "AUDIT__FAILED_0" = 1 THEN 1 ELSE 0 END AS "AUDIT__FAILED_0", CASE WHEN
        "AUDIT__FAILED_1" = 1 THEN 1 ELSE 0 END AS "AUDIT__FAILED_1", CASE WHEN "AUDIT__FAILED_2" =
        1 THEN 1 ELSE 0 END AS "AUDIT__FAILED_2", CASE WHEN "AUDIT__TEXT_3" IS NOT NULL AND
        "AUDIT__STEP_3" IS NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_3", CASE WHEN "AUDIT__TEXT_4" IS
        NOT NULL AND "AUDIT__STEP_4" IS NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_4", CASE WHEN
        "AUDIT__FAILED_5" = 1 THEN 1 ELSE 0 END AS "AUDIT__FAILED_5"
    FROM (
      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
          "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
          "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
          "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5",
          "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2", "AUDIT__FAILED_5",
          "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__STEP_3", CASE WHEN "AUDIT__TEXT_4" IS NOT NULL
          THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
            '(([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9][.][0-9]{6}[|](AM|PM)?[|]([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?')
          AND (SUBSTR("AUDIT__STEP_4", 28, 1) = '|' OR SUBSTR("AUDIT__STEP_4", 12, 2) BETWEEN '01'
            AND '12') AND REGEXP_LIKE("AUDIT__STEP_4",
            '.{11}(00:00:00[.]0{6}[|][|]|12:00:00[.]0{6}[|]AM[|]).*') THEN TRY_CAST(SUBSTR("AUDIT__STEP_4",
              1, 10) AS DATE) END END AS "AUDIT__STEP_4"
      FROM (
        SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
            "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
            "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
            "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
            "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
            "AUDIT__FAILED_5", "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__STEP_3", CASE WHEN
            "AUDIT__TEXT_4" IS NOT NULL THEN REGEXP_REPLACE(REGEXP_REPLACE("AUDIT__STEP_4",
                '^([0-9]+)[|]([0-9]+)[|](.*)$', '\\1|0\\2|0\\3'),
              '^([0-9]{4})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]([0-9]{6})0*([|].*)$',
              '\\1-\\2-\\3 \\4:\\5:\\6.\\7\\8') END AS "AUDIT__STEP_4"
        FROM (
          SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
              "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
              "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
              "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
              "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
              "AUDIT__FAILED_5", "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__STEP_3", CASE WHEN
              "AUDIT__TEXT_4" IS NOT NULL THEN REPLACE(CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '[^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*') THEN NULL WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?')
                THEN REGEXP_REPLACE("AUDIT__STEP_4",
                  '^([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?$',
                  '\\1|0\\2|0\\3|00\\4|\\6#|\\7|\\9') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '([0-9]+[|][0-9]+[|][0-9]+)[|]') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                  '^([0-9]+[|][0-9]+[|][0-9]+)[|]$', '\\1|00|00|00|#||') END, '#', '000000') END AS
              "AUDIT__STEP_4"
          FROM (
            SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
                "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
                "AUDIT__FAILED_5", "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__STEP_3", CASE WHEN
                "AUDIT__TEXT_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '[0-9]+[|][A-Z].*') THEN SUBSTR("AUDIT__STEP_4", 1, 5) || CASE SUBSTR("AUDIT__STEP_4",
                  6, 3) WHEN 'JAN' THEN '1' WHEN 'FEB' THEN '2' WHEN 'MAR' THEN '3' WHEN 'APR' THEN
                '4' WHEN 'MAY' THEN '5' WHEN 'JUN' THEN '6' WHEN 'JUL' THEN '7' WHEN 'AUG' THEN '8'
                WHEN 'SEP' THEN '9' WHEN 'OCT' THEN '10' WHEN 'NOV' THEN '11' WHEN 'DEC' THEN '12'
                END || REGEXP_REPLACE("AUDIT__STEP_4", '^[0-9]+[|][A-Z]+(.*)$', '\\1') ELSE
                "AUDIT__STEP_4" END END AS "AUDIT__STEP_4"
            FROM (
              SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
                  "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                  "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                  "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                  "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
                  "AUDIT__FAILED_5", "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__STEP_3", CASE WHEN
                  "AUDIT__TEXT_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                    '(69|[7-9][0-9])[|].*') THEN '19' || "AUDIT__STEP_4" WHEN REGEXP_LIKE("AUDIT__STEP_4",
                    '[0-9]{2}[|].*') THEN '20' || "AUDIT__STEP_4" ELSE "AUDIT__STEP_4" END END AS
                  "AUDIT__STEP_4"
              FROM (
                SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                    "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                    "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                    "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                    "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__FAILED_0",
                    "AUDIT__FAILED_1", "AUDIT__FAILED_2", "AUDIT__FAILED_5", "AUDIT__TEXT_3",
                    "AUDIT__TEXT_4", CASE WHEN "AUDIT__TEXT_3" IS NOT NULL THEN CASE WHEN
                    "AUDIT__STEP_3" IN ('TRUE', 'T', 'YES', 'Y', 'ON', '1') THEN TRUE WHEN
                    "AUDIT__STEP_3" IN ('FALSE', 'F', 'NO', 'N', 'OFF', '0') THEN FALSE END END AS
                    "AUDIT__STEP_3", CASE WHEN "AUDIT__TEXT_4" IS NOT NULL THEN CASE WHEN
                    REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4})')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4})$',
                      '\\3|\\2|\\1|0:00:00.0  ') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?$', '\\1|\\2|\\3|\\4')
                    WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)$', '\\1|\\2|\\3|\\4') WHEN
                    REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?$',
                      '\\1|\\2|\\3|\\4:\\5:\\6\\7') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?$', '\\1|\\2|\\3|\\4') WHEN
                    REGEXP_LIKE("AUDIT__STEP_4",
                      '((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?$',
                      '\\5|\\4|\\3|\\6') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?$',
                      '\\5|\\3|\\4|\\6') END END AS "AUDIT__STEP_4"
                FROM (
                  SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                      "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                      "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                      "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                      "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__FAILED_0",
                      "AUDIT__FAILED_1", "AUDIT__FAILED_2", "AUDIT__FAILED_5", "AUDIT__TEXT_3",
                      "AUDIT__TEXT_4", CASE WHEN "AUDIT__TEXT_3" IS NOT NULL THEN TRANSLATE("AUDIT__TEXT_3",
                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS "AUDIT__STEP_3",
                      CASE WHEN "AUDIT__TEXT_4" IS NOT NULL THEN TRANSLATE("AUDIT__TEXT_4",
                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS "AUDIT__STEP_4"
                  FROM (
                    SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                        "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                        "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                        "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                        "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", CASE WHEN
                        "AUDIT__QUICK_0" IS NULL AND "AUDIT__RAW_0" IS NOT NULL THEN 1 ELSE 0 END AS
                        "AUDIT__FAILED_0", CASE WHEN "AUDIT__QUICK_1" IS NULL AND "AUDIT__RAW_1" IS
                        NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_1", CASE WHEN "AUDIT__QUICK_2"
                        IS NULL AND "AUDIT__RAW_2" IS NOT NULL THEN 1 ELSE 0 END AS
                        "AUDIT__FAILED_2", CASE WHEN "AUDIT__QUICK_5" IS NULL AND "AUDIT__RAW_5" IS
                        NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_5", CASE WHEN "AUDIT__QUICK_3"
                        IS NULL THEN CASE WHEN UPPER(TRIM("AUDIT__RAW_3", '<white space>')) IN ('NULL',
                          '\\N') THEN NULL ELSE NULLIF(UPPER(TRIM("AUDIT__RAW_3", '<white space>')),
                          '') END END AS "AUDIT__TEXT_3", CASE WHEN "AUDIT__QUICK_4" IS NULL THEN
                        CASE WHEN UPPER(TRIM("AUDIT__RAW_4", '<white space>')) IN ('NULL', '\\N')
                        THEN NULL ELSE NULLIF(UPPER(TRIM("AUDIT__RAW_4", '<white space>')), '') END
                        END AS "AUDIT__TEXT_4"
                    FROM (
                      SELECT c.*, CASE WHEN REGEXP_LIKE("AUDIT__RAW_0", '-?[0-9]{1,9}') THEN
                          TRY_CAST("AUDIT__RAW_0" AS NUMBER(10,0)) END AS "AUDIT__QUICK_0", CASE
                          WHEN REGEXP_LIKE("AUDIT__RAW_1", '-?[0-9]{1,7}([.][0-9]{1,2})?') THEN
                          TRY_CAST("AUDIT__RAW_1" AS NUMBER(9,2)) END AS "AUDIT__QUICK_1", CASE WHEN
                          REGEXP_LIKE("AUDIT__RAW_2", '-?[0-9]{1,18}([.][0-9]{1,18})?') THEN
                          TRY_CAST("AUDIT__RAW_2" AS FLOAT) END AS "AUDIT__QUICK_2", CAST(NULL AS
                            BOOLEAN) AS "AUDIT__QUICK_3", CAST(NULL AS DATE) AS "AUDIT__QUICK_4",
                          CASE WHEN REGEXP_LIKE("AUDIT__RAW_5",
                            '(([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,6})?')
                          THEN CAST(TRY_CAST("AUDIT__RAW_5" AS TIMESTAMP_NTZ(6)) AS TIMESTAMP_LTZ(6))
                          END AS "AUDIT__QUICK_5"
                      FROM (
                        SELECT b."ID" AS "AUDIT__RAW_0", b."AMOUNT" AS "AUDIT__RAW_1", b."RATIO" AS
                            "AUDIT__RAW_2", b."PAID" AS "AUDIT__RAW_3", b."DAY" AS "AUDIT__RAW_4",
                            b."SEEN" AS "AUDIT__RAW_5", CAST(b."AUDIT__INGEST_TIMESTAMP" AS
                              TIMESTAMP_NTZ(6)) AS "AUDIT__INGEST_TIMESTAMP", CAST(b."AUDIT__UPDATE_TIMESTAMP"
                              AS TIMESTAMP_NTZ(6)) AS "AUDIT__UPDATE_TIMESTAMP",
                            b."AUDIT__SOURCE_FILE", b."AUDIT__ROW_NUMBER", 1 AS "AUDIT__COUNTED"
                        FROM "BRONZE"."T" b
                        WHERE b."AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP '2026-01-01 00:00:00' AND ((1
                                = 1))) c) c) c) c) c) c) c) c) c) c) c) m;

SELECT COALESCE(SUM(CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__COLUMN" IS NULL AND "AUDIT__RANK" IS NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__RANK" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__RANK" > 1 THEN
        1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_0" = 1 THEN 1 ELSE 0 END), 0),
    COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_1" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN
        "AUDIT__IRREGULAR_2" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_3"
        = 1 THEN 1 ELSE 0 END), 0), SUM(CASE WHEN "AUDIT__COLUMN" IS NULL THEN "AUDIT__NULLED" END),
    CASE WHEN MIN("AUDIT__INGEST_TIMESTAMP") < TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP
    '2026-01-01 00:00:00' WHEN MIN("AUDIT__INGEST_TIMESTAMP") > TIMESTAMP '2026-01-01 00:00:00' THEN
    TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MIN("AUDIT__INGEST_TIMESTAMP") AS TIMESTAMP_NTZ(6))
    END, CASE WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP '2026-01-01 00:00:00' THEN
      "AUDIT__UPDATE_TIMESTAMP" END) < TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP
    '2026-01-01 00:00:00' WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
      '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) > TIMESTAMP '2026-01-01 00:00:00'
    THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <=
        TIMESTAMP '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) AS TIMESTAMP_NTZ(6)) END
FROM "IA_STAGED"
WHERE "AUDIT__COUNTED" = 1;

CREATE TEMPORARY TABLE "IA_STAGED" AS
SELECT "ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN
    "AUDIT__RAW_0" END AS "AUDIT__RAW_0", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_1"
    END AS "AUDIT__RAW_1", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_2" END AS
    "AUDIT__RAW_2", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_3" END AS "AUDIT__RAW_3",
    CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_4" END AS "AUDIT__RAW_4", CASE WHEN
    "AUDIT__COLUMN" IS NOT NULL THEN "AUDIT__RAW_5" END AS "AUDIT__RAW_5",
    "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
    "AUDIT__COUNTED", "AUDIT__COLUMN", "AUDIT__IS_DELETE", "AUDIT__NULLED", "AUDIT__IRREGULAR_0",
    "AUDIT__IRREGULAR_1", "AUDIT__IRREGULAR_2", CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN NULL ELSE
    ROW_NUMBER() OVER (PARTITION BY "ID" ORDER BY CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN 1 ELSE
      0 END, "AUDIT__INGEST_TIMESTAMP" DESC NULLS LAST, "AUDIT__UPDATE_TIMESTAMP" DESC NULLS LAST,
      "AUDIT__SOURCE_FILE" DESC NULLS LAST, "AUDIT__ROW_NUMBER" DESC NULLS LAST, "AUDIT__COUNTED"
      DESC NULLS LAST) END AS "AUDIT__RANK"
FROM (
  SELECT c."ID", c."AMOUNT", c."RATIO", c."PAID", c."DAY", c."SEEN", c."AUDIT__RAW_0",
      c."AUDIT__RAW_1", c."AUDIT__RAW_2", c."AUDIT__RAW_3", c."AUDIT__RAW_4", c."AUDIT__RAW_5",
      c."AUDIT__INGEST_TIMESTAMP", c."AUDIT__UPDATE_TIMESTAMP", c."AUDIT__SOURCE_FILE",
      c."AUDIT__ROW_NUMBER", c."AUDIT__COUNTED", CASE WHEN c."ID" IS NULL THEN 'id' WHEN 1 = 0 THEN
      NULL WHEN "AUDIT__FAILED_1" = 1 THEN 'amount' WHEN "AUDIT__FAILED_2" = 1 THEN 'ratio' WHEN
      "AUDIT__FAILED_3" = 1 THEN 'paid' WHEN "AUDIT__FAILED_4" = 1 THEN 'day' WHEN "AUDIT__FAILED_5"
      = 1 THEN 'seen' END AS "AUDIT__COLUMN", CASE WHEN 1 = 0 THEN 1 ELSE 0 END AS
      "AUDIT__IS_DELETE", 0 AS "AUDIT__NULLED", CASE WHEN "AUDIT__FAILED_0" = 1 THEN 1 ELSE 0 END AS
      "AUDIT__IRREGULAR_0", CASE WHEN "AUDIT__FAILED_1" = 1 THEN 1 ELSE 0 END AS
      "AUDIT__IRREGULAR_1", CASE WHEN "AUDIT__FAILED_2" = 1 THEN 1 ELSE 0 END AS
      "AUDIT__IRREGULAR_2"
  FROM (
    SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
        "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE",
        "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0" AS "ID", "AUDIT__QUICK_1" AS
        "AMOUNT", "AUDIT__QUICK_2" AS "RATIO", COALESCE("AUDIT__QUICK_3", "AUDIT__STEP_3") AS
        "PAID", COALESCE("AUDIT__QUICK_4", "AUDIT__STEP_4") AS "DAY", COALESCE("AUDIT__QUICK_5",
          "AUDIT__STEP_5") AS "SEEN", CASE WHEN "AUDIT__FAILED_0" = 1 THEN 1 ELSE 0 END AS
        "AUDIT__FAILED_0", CASE WHEN "AUDIT__FAILED_1" = 1 THEN 1 ELSE 0 END AS "AUDIT__FAILED_1",
        CASE WHEN "AUDIT__FAILED_2" = 1 THEN 1 ELSE 0 END AS "AUDIT__FAILED_2", CASE WHEN
        "AUDIT__TEXT_3" IS NOT NULL AND "AUDIT__STEP_3" IS NULL THEN 1 ELSE 0 END AS
        "AUDIT__FAILED_3", CASE WHEN "AUDIT__TEXT_4" IS NOT NULL AND "AUDIT__STEP_4" IS NULL THEN 1
        ELSE 0 END AS "AUDIT__FAILED_4", CASE WHEN "AUDIT__TEXT_5" IS NOT NULL AND "AUDIT__STEP_5"
        IS NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_5"
    FROM (
      SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
          "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
          "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
          "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5",
          "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2", "AUDIT__TEXT_3", "AUDIT__TEXT_4",
          "AUDIT__TEXT_5", "AUDIT__STEP_3", CASE WHEN "AUDIT__TEXT_4" IS NOT NULL THEN CASE WHEN
          REGEXP_LIKE("AUDIT__STEP_4",
            '(([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9][.][0-9]{6}[|](AM|PM)?[|]([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?')
          AND (SUBSTR("AUDIT__STEP_4", 28, 1) = '|' OR SUBSTR("AUDIT__STEP_4", 12, 2) BETWEEN '01'
            AND '12') AND REGEXP_LIKE("AUDIT__STEP_4",
            '.{11}(00:00:00[.]0{6}[|][|]|12:00:00[.]0{6}[|]AM[|]).*') THEN TRY_CAST(SUBSTR("AUDIT__STEP_4",
              1, 10) AS DATE) END END AS "AUDIT__STEP_4", CASE WHEN "AUDIT__TEXT_5" IS NOT NULL THEN
          CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
            '(([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9][.][0-9]{6}[|](AM|PM)?[|]([+-](0[0-9]|1[0-5])(:?[0-5][0-9])?)?')
          AND (SUBSTR("AUDIT__STEP_5", 28, 1) = '|' OR SUBSTR("AUDIT__STEP_5", 12, 2) BETWEEN '01'
            AND '12') AND NOT REGEXP_LIKE("AUDIT__STEP_5",
            '(0001-01-01.*[|][+]|9999-12-31.*[|]-)[0-9:]*[1-9].*') THEN CAST(DATEADD(SECOND, 60 * (CASE
                WHEN REGEXP_LIKE("AUDIT__STEP_5", '.{11}(0.|10|11).*PM.*') THEN 720 WHEN REGEXP_LIKE("AUDIT__STEP_5",
                  '.{11}12.*AM.*') THEN -720 ELSE 0 END - 60 * TRY_CAST(REGEXP_REPLACE("AUDIT__STEP_5",
                    '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?$', '\\1') || '0' ||
                  REGEXP_REPLACE("AUDIT__STEP_5",
                    '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?$', '\\2') AS NUMBER(10,0)) -
                TRY_CAST(REGEXP_REPLACE("AUDIT__STEP_5",
                    '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?$', '\\1') || '0' ||
                  REGEXP_REPLACE("AUDIT__STEP_5",
                    '^.{26}[|][A-Z]*[|]([+-]?)([0-9]{2})?:?([0-9]{2})?$', '\\3') AS NUMBER(10,0))),
              TRY_CAST(SUBSTR("AUDIT__STEP_5", 1, 26) AS TIMESTAMP_NTZ(6))) AS TIMESTAMP_LTZ(6)) END
          END AS "AUDIT__STEP_5"
      FROM (
        SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
            "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
            "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
            "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
            "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
            "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__TEXT_5", "AUDIT__STEP_3", CASE WHEN
            "AUDIT__TEXT_4" IS NOT NULL THEN REGEXP_REPLACE(REGEXP_REPLACE("AUDIT__STEP_4",
                '^([0-9]+)[|]([0-9]+)[|](.*)$', '\\1|0\\2|0\\3'),
              '^([0-9]{4})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]([0-9]{6})0*([|].*)$',
              '\\1-\\2-\\3 \\4:\\5:\\6.\\7\\8') END AS "AUDIT__STEP_4", CASE WHEN "AUDIT__TEXT_5" IS
            NOT NULL THEN REGEXP_REPLACE(REGEXP_REPLACE("AUDIT__STEP_5",
                '^([0-9]+)[|]([0-9]+)[|](.*)$', '\\1|0\\2|0\\3'),
              '^([0-9]{4})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]0*([0-9]{2})[|]([0-9]{6})0*([|].*)$',
              '\\1-\\2-\\3 \\4:\\5:\\6.\\7\\8') END AS "AUDIT__STEP_5"
        FROM (
          SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
              "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
              "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
              "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
              "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
              "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__TEXT_5", "AUDIT__STEP_3", CASE WHEN
              "AUDIT__TEXT_4" IS NOT NULL THEN REPLACE(CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '[^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*') THEN NULL WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?')
                THEN REGEXP_REPLACE("AUDIT__STEP_4",
                  '^([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?$',
                  '\\1|0\\2|0\\3|00\\4|\\6#|\\7|\\9') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '([0-9]+[|][0-9]+[|][0-9]+)[|]') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                  '^([0-9]+[|][0-9]+[|][0-9]+)[|]$', '\\1|00|00|00|#||') END, '#', '000000') END AS
              "AUDIT__STEP_4", CASE WHEN "AUDIT__TEXT_5" IS NOT NULL THEN REPLACE(CASE WHEN
                REGEXP_LIKE("AUDIT__STEP_5", '[^:]*:([0-9]{3}|[0-9]{1,2}[.,]).*') THEN NULL WHEN
                REGEXP_LIKE("AUDIT__STEP_5",
                  '([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?')
                THEN REGEXP_REPLACE("AUDIT__STEP_5",
                  '^([0-9]+[|][0-9]+[|][0-9]+)[|][ T]*([0-9]{1,2})[:時]([0-9]{1,2})[分:]?([0-9]{2})?秒?([.,]([0-9]+))? *(AM|PM)? *(Z|UTC|GMT)?([+-][0-9:]+)?$',
                  '\\1|0\\2|0\\3|00\\4|\\6#|\\7|\\9') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                  '([0-9]+[|][0-9]+[|][0-9]+)[|]') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                  '^([0-9]+[|][0-9]+[|][0-9]+)[|]$', '\\1|00|00|00|#||') END, '#', '000000') END AS
              "AUDIT__STEP_5"
          FROM (
            SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
                "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
                "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__TEXT_5", "AUDIT__STEP_3", CASE WHEN
                "AUDIT__TEXT_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                  '[0-9]+[|][A-Z].*') THEN SUBSTR("AUDIT__STEP_4", 1, 5) || CASE SUBSTR("AUDIT__STEP_4",
                  6, 3) WHEN 'JAN' THEN '1' WHEN 'FEB' THEN '2' WHEN 'MAR' THEN '3' WHEN 'APR' THEN
                '4' WHEN 'MAY' THEN '5' WHEN 'JUN' THEN '6' WHEN 'JUL' THEN '7' WHEN 'AUG' THEN '8'
                WHEN 'SEP' THEN '9' WHEN 'OCT' THEN '10' WHEN 'NOV' THEN '11' WHEN 'DEC' THEN '12'
                END || REGEXP_REPLACE("AUDIT__STEP_4", '^[0-9]+[|][A-Z]+(.*)$', '\\1') ELSE
                "AUDIT__STEP_4" END END AS "AUDIT__STEP_4", CASE WHEN "AUDIT__TEXT_5" IS NOT NULL
                THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_5", '[0-9]+[|][A-Z].*') THEN SUBSTR("AUDIT__STEP_5",
                  1, 5) || CASE SUBSTR("AUDIT__STEP_5", 6, 3) WHEN 'JAN' THEN '1' WHEN 'FEB' THEN
                '2' WHEN 'MAR' THEN '3' WHEN 'APR' THEN '4' WHEN 'MAY' THEN '5' WHEN 'JUN' THEN '6'
                WHEN 'JUL' THEN '7' WHEN 'AUG' THEN '8' WHEN 'SEP' THEN '9' WHEN 'OCT' THEN '10'
                WHEN 'NOV' THEN '11' WHEN 'DEC' THEN '12' END || REGEXP_REPLACE("AUDIT__STEP_5",
                  '^[0-9]+[|][A-Z]+(.*)$', '\\1') ELSE "AUDIT__STEP_5" END END AS "AUDIT__STEP_5"
            FROM (
              SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3", "AUDIT__RAW_4",
                  "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP", "AUDIT__UPDATE_TIMESTAMP",
                  "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER", "AUDIT__COUNTED", "AUDIT__QUICK_0",
                  "AUDIT__QUICK_1", "AUDIT__QUICK_2", "AUDIT__QUICK_3", "AUDIT__QUICK_4",
                  "AUDIT__QUICK_5", "AUDIT__FAILED_0", "AUDIT__FAILED_1", "AUDIT__FAILED_2",
                  "AUDIT__TEXT_3", "AUDIT__TEXT_4", "AUDIT__TEXT_5", "AUDIT__STEP_3", CASE WHEN
                  "AUDIT__TEXT_4" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_4",
                    '(69|[7-9][0-9])[|].*') THEN '19' || "AUDIT__STEP_4" WHEN REGEXP_LIKE("AUDIT__STEP_4",
                    '[0-9]{2}[|].*') THEN '20' || "AUDIT__STEP_4" ELSE "AUDIT__STEP_4" END END AS
                  "AUDIT__STEP_4", CASE WHEN "AUDIT__TEXT_5" IS NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
                    '(69|[7-9][0-9])[|].*') THEN '19' || "AUDIT__STEP_5" WHEN REGEXP_LIKE("AUDIT__STEP_5",
                    '[0-9]{2}[|].*') THEN '20' || "AUDIT__STEP_5" ELSE "AUDIT__STEP_5" END END AS
                  "AUDIT__STEP_5"
              FROM (
                SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                    "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                    "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                    "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                    "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__FAILED_0",
                    "AUDIT__FAILED_1", "AUDIT__FAILED_2", "AUDIT__TEXT_3", "AUDIT__TEXT_4",
                    "AUDIT__TEXT_5", CASE WHEN "AUDIT__TEXT_3" IS NOT NULL THEN CASE WHEN
                    "AUDIT__STEP_3" IN ('TRUE', 'T', 'YES', 'Y', 'ON', '1') THEN TRUE WHEN
                    "AUDIT__STEP_3" IN ('FALSE', 'F', 'NO', 'N', 'OFF', '0') THEN FALSE END END AS
                    "AUDIT__STEP_3", CASE WHEN "AUDIT__TEXT_4" IS NOT NULL THEN CASE WHEN
                    REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4})')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{1,2}) (JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC) ([0-9]{4})$',
                      '\\3|\\2|\\1|0:00:00.0  ') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?$', '\\1|\\2|\\3|\\4')
                    WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)$', '\\1|\\2|\\3|\\4') WHEN
                    REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?$',
                      '\\1|\\2|\\3|\\4:\\5:\\6\\7') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?') THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?$', '\\1|\\2|\\3|\\4') WHEN
                    REGEXP_LIKE("AUDIT__STEP_4",
                      '((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?$',
                      '\\5|\\4|\\3|\\6') WHEN REGEXP_LIKE("AUDIT__STEP_4",
                      '((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_4",
                      '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?$',
                      '\\5|\\3|\\4|\\6') END END AS "AUDIT__STEP_4", CASE WHEN "AUDIT__TEXT_5" IS
                    NOT NULL THEN CASE WHEN REGEXP_LIKE("AUDIT__STEP_5",
                      '([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                      '^([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})([ T].*)?$', '\\1|\\2|\\3|\\4')
                    WHEN REGEXP_LIKE("AUDIT__STEP_5",
                      '([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                      '^([0-9]{4})年 ?([0-9]{1,2})月 ?([0-9]{1,2})日(.*)$', '\\1|\\2|\\3|\\4') WHEN
                    REGEXP_LIKE("AUDIT__STEP_5",
                      '([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_5",
                      '^([0-9]{4})([0-9]{2})([0-9]{2})[ T]?([0-9]{2})([0-9]{2})([0-9]{2})([^0-9].*)?$',
                      '\\1|\\2|\\3|\\4:\\5:\\6\\7') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                      '([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?') THEN REGEXP_REPLACE("AUDIT__STEP_5",
                      '^([0-9]{4})([0-9]{2})([0-9]{2})([ T].*)?$', '\\1|\\2|\\3|\\4') WHEN
                    REGEXP_LIKE("AUDIT__STEP_5",
                      '((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_5",
                      '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?([0-9]{1,2})[-/ .]+(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .,]+([0-9]{4}),?([ T].*)?$',
                      '\\5|\\4|\\3|\\6') WHEN REGEXP_LIKE("AUDIT__STEP_5",
                      '((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?')
                    THEN REGEXP_REPLACE("AUDIT__STEP_5",
                      '^((MON|TUE|WED|THU|FRI|SAT|SUN)[ADEINRSUY]{0,6},? )?(JANUARY|FEBRUARY|MARCH|APRIL|MAY|JUNE|JULY|AUGUST|SEPTEMBER|OCTOBER|NOVEMBER|DECEMBER|SEPT|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[-/ .]+([0-9]{1,2})[-/ ,]+([0-9]{4}),?([ T].*)?$',
                      '\\5|\\3|\\4|\\6') END END AS "AUDIT__STEP_5"
                FROM (
                  SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                      "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                      "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                      "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                      "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", "AUDIT__FAILED_0",
                      "AUDIT__FAILED_1", "AUDIT__FAILED_2", "AUDIT__TEXT_3", "AUDIT__TEXT_4",
                      "AUDIT__TEXT_5", CASE WHEN "AUDIT__TEXT_3" IS NOT NULL THEN TRANSLATE("AUDIT__TEXT_3",
                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS "AUDIT__STEP_3",
                      CASE WHEN "AUDIT__TEXT_4" IS NOT NULL THEN TRANSLATE("AUDIT__TEXT_4",
                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS "AUDIT__STEP_4",
                      CASE WHEN "AUDIT__TEXT_5" IS NOT NULL THEN TRANSLATE("AUDIT__TEXT_5",
                        '０１２３４５６７８９＋－−．，／：　  ’', '0123456789+--.,/:   ''') END AS "AUDIT__STEP_5"
                  FROM (
                    SELECT "AUDIT__RAW_0", "AUDIT__RAW_1", "AUDIT__RAW_2", "AUDIT__RAW_3",
                        "AUDIT__RAW_4", "AUDIT__RAW_5", "AUDIT__INGEST_TIMESTAMP",
                        "AUDIT__UPDATE_TIMESTAMP", "AUDIT__SOURCE_FILE", "AUDIT__ROW_NUMBER",
                        "AUDIT__COUNTED", "AUDIT__QUICK_0", "AUDIT__QUICK_1", "AUDIT__QUICK_2",
                        "AUDIT__QUICK_3", "AUDIT__QUICK_4", "AUDIT__QUICK_5", CASE WHEN
                        "AUDIT__QUICK_0" IS NULL AND "AUDIT__RAW_0" IS NOT NULL THEN 1 ELSE 0 END AS
                        "AUDIT__FAILED_0", CASE WHEN "AUDIT__QUICK_1" IS NULL AND "AUDIT__RAW_1" IS
                        NOT NULL THEN 1 ELSE 0 END AS "AUDIT__FAILED_1", CASE WHEN "AUDIT__QUICK_2"
                        IS NULL AND "AUDIT__RAW_2" IS NOT NULL THEN 1 ELSE 0 END AS
                        "AUDIT__FAILED_2", CASE WHEN "AUDIT__QUICK_3" IS NULL THEN CASE WHEN UPPER(TRIM("AUDIT__RAW_3",
                            '<white space>')) IN ('NULL', '\\N') THEN NULL ELSE NULLIF(UPPER(TRIM("AUDIT__RAW_3",
                              '<white space>')), '') END END AS "AUDIT__TEXT_3", CASE WHEN
                        "AUDIT__QUICK_4" IS NULL THEN CASE WHEN UPPER(TRIM("AUDIT__RAW_4",
                            '<white space>')) IN ('NULL', '\\N') THEN NULL ELSE NULLIF(UPPER(TRIM("AUDIT__RAW_4",
                              '<white space>')), '') END END AS "AUDIT__TEXT_4", CASE WHEN
                        "AUDIT__QUICK_5" IS NULL THEN CASE WHEN UPPER(TRIM("AUDIT__RAW_5",
                            '<white space>')) IN ('NULL', '\\N') THEN NULL ELSE NULLIF(UPPER(TRIM("AUDIT__RAW_5",
                              '<white space>')), '') END END AS "AUDIT__TEXT_5"
                    FROM (
                      SELECT c.*, CASE WHEN REGEXP_LIKE("AUDIT__RAW_0", '-?[0-9]{1,9}') THEN
                          TRY_CAST("AUDIT__RAW_0" AS NUMBER(10,0)) END AS "AUDIT__QUICK_0", CASE
                          WHEN REGEXP_LIKE("AUDIT__RAW_1", '-?[0-9]{1,7}([.][0-9]{1,2})?') THEN
                          TRY_CAST("AUDIT__RAW_1" AS NUMBER(9,2)) END AS "AUDIT__QUICK_1", CASE WHEN
                          REGEXP_LIKE("AUDIT__RAW_2", '-?[0-9]{1,18}([.][0-9]{1,18})?') THEN
                          TRY_CAST("AUDIT__RAW_2" AS FLOAT) END AS "AUDIT__QUICK_2", CAST(NULL AS
                            BOOLEAN) AS "AUDIT__QUICK_3", CAST(NULL AS DATE) AS "AUDIT__QUICK_4",
                          CASE WHEN REGEXP_LIKE("AUDIT__RAW_5",
                            '(([1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|([0-9]{2}(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)-02-29) ([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]{1,6})?')
                          THEN CAST(TRY_CAST("AUDIT__RAW_5" AS TIMESTAMP_NTZ(6)) AS TIMESTAMP_LTZ(6))
                          END AS "AUDIT__QUICK_5"
                      FROM (
                        SELECT b."ID" AS "AUDIT__RAW_0", b."AMOUNT" AS "AUDIT__RAW_1", b."RATIO" AS
                            "AUDIT__RAW_2", b."PAID" AS "AUDIT__RAW_3", b."DAY" AS "AUDIT__RAW_4",
                            b."SEEN" AS "AUDIT__RAW_5", CAST(b."AUDIT__INGEST_TIMESTAMP" AS
                              TIMESTAMP_NTZ(6)) AS "AUDIT__INGEST_TIMESTAMP", CAST(b."AUDIT__UPDATE_TIMESTAMP"
                              AS TIMESTAMP_NTZ(6)) AS "AUDIT__UPDATE_TIMESTAMP",
                            b."AUDIT__SOURCE_FILE", b."AUDIT__ROW_NUMBER", 1 AS "AUDIT__COUNTED"
                        FROM "BRONZE"."T" b
                        WHERE b."AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP '2026-01-01 00:00:00' AND ((1
                                = 1))) c) c) c) c) c) c) c) c) c) c) c) m;

SELECT COALESCE(SUM(CASE WHEN "AUDIT__COLUMN" IS NOT NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__COLUMN" IS NULL AND "AUDIT__RANK" IS NULL THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE
        WHEN "AUDIT__RANK" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__RANK" > 1 THEN
        1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_0" = 1 THEN 1 ELSE 0 END), 0),
    COALESCE(SUM(CASE WHEN "AUDIT__IRREGULAR_1" = 1 THEN 1 ELSE 0 END), 0), COALESCE(SUM(CASE WHEN
        "AUDIT__IRREGULAR_2" = 1 THEN 1 ELSE 0 END), 0), SUM(CASE WHEN "AUDIT__COLUMN" IS NULL THEN
      "AUDIT__NULLED" END), CASE WHEN MIN("AUDIT__INGEST_TIMESTAMP") < TIMESTAMP
    '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' WHEN MIN("AUDIT__INGEST_TIMESTAMP") >
    TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MIN("AUDIT__INGEST_TIMESTAMP")
      AS TIMESTAMP_NTZ(6)) END, CASE WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
      '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) < TIMESTAMP '2026-01-01 00:00:00'
    THEN TIMESTAMP '2026-01-01 00:00:00' WHEN MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <= TIMESTAMP
      '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) > TIMESTAMP '2026-01-01 00:00:00'
    THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(MAX(CASE WHEN "AUDIT__UPDATE_TIMESTAMP" <=
        TIMESTAMP '2026-01-01 00:00:00' THEN "AUDIT__UPDATE_TIMESTAMP" END) AS TIMESTAMP_NTZ(6)) END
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
      w."AUDIT__UPDATE_TIMESTAMP", SHA2(COALESCE(CAST(LENGTH(RTRIM(RTRIM(CAST(w."AMOUNT" AS VARCHAR),
                  '0'), '.')) AS VARCHAR) || ':' || RTRIM(RTRIM(CAST(w."AMOUNT" AS VARCHAR), '0'),
            '.'), '-') || COALESCE(CAST(LENGTH(TO_VARCHAR(w."DAY", 'YYYY-MM-DD')) AS VARCHAR) || ':'
          || TO_VARCHAR(w."DAY", 'YYYY-MM-DD'), '-') || COALESCE(CAST(LENGTH(CAST(w."PAID" AS
                VARCHAR)) AS VARCHAR) || ':' || CAST(w."PAID" AS VARCHAR), '-') || COALESCE(CAST(LENGTH(CASE
              WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO")) = w."RATIO" THEN TO_VARCHAR(w."RATIO") WHEN
              TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE')) = w."RATIO" THEN
              TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE') WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO",
                  'FM9.999999999999999EE')) = w."RATIO" THEN TO_VARCHAR(w."RATIO",
                'FM9.999999999999999EE') ELSE TO_VARCHAR(w."RATIO", 'FM9.9999999999999999EE') END)
            AS VARCHAR) || ':' || CASE WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO")) = w."RATIO" THEN
          TO_VARCHAR(w."RATIO") WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE')) =
          w."RATIO" THEN TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE') WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO",
              'FM9.999999999999999EE')) = w."RATIO" THEN TO_VARCHAR(w."RATIO",
            'FM9.999999999999999EE') ELSE TO_VARCHAR(w."RATIO", 'FM9.9999999999999999EE') END, '-')
        || COALESCE(CAST(LENGTH(RTRIM(RTRIM(TO_VARCHAR(CAST(CONVERT_TIMEZONE('UTC', w."SEEN") AS
                      TIMESTAMP_NTZ(6)), 'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.')) AS VARCHAR) ||
          ':' || RTRIM(RTRIM(TO_VARCHAR(CAST(CONVERT_TIMEZONE('UTC', w."SEEN") AS TIMESTAMP_NTZ(6)),
                'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.'), '-'), 256) AS "AUDIT__ROW_HASH", TIMESTAMP
      '2026-01-01 00:00:00' AS "AUDIT__CREATED_AT", TIMESTAMP '2026-01-01 00:00:00' AS
      "AUDIT__CHANGED_AT", CAST(NULL AS NUMBER(9,2)) AS "AUDIT__BEFORE_0", CAST(NULL AS DATE) AS
      "AUDIT__BEFORE_1", CAST(NULL AS BOOLEAN) AS "AUDIT__BEFORE_2", CAST(NULL AS FLOAT) AS
      "AUDIT__BEFORE_3", CAST(NULL AS TIMESTAMP_LTZ(6)) AS "AUDIT__BEFORE_4", CAST(NULL AS VARCHAR)
      AS "AUDIT__DIFFERS", CASE WHEN (1 = 0) THEN 'stale' WHEN w."AUDIT__IS_DELETE" = 1 THEN
      'unchanged' ELSE 'inserted' END AS "AUDIT__ACTION", CASE WHEN (1 = 0) OR (1 = 0) THEN 0 ELSE 1
      END AS "AUDIT__WRITE", w."AUDIT__IS_DELETE", 0 AS "AUDIT__INFERRED", 0 AS "AUDIT__UNBACKED"
  FROM "IA_STAGED" w
  WHERE w."AUDIT__RANK" = 1 AND w."AUDIT__COUNTED" = 1) x;

SELECT *
FROM (
  SELECT "AUDIT__ACTION", "AUDIT__DIFFERS", "ID", "AMOUNT", "RATIO", "PAID", CASE WHEN "DAY" < DATE
      '0001-01-01' THEN DATE '0001-01-01' WHEN "DAY" > DATE '9999-12-31' THEN DATE '9999-12-31' ELSE
      CAST("DAY" AS DATE) END AS "DAY", CASE WHEN CAST(CONVERT_TIMEZONE('UTC', "SEEN") AS
        TIMESTAMP_NTZ(6)) < TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00'
      WHEN CAST(CONVERT_TIMEZONE('UTC', "SEEN") AS TIMESTAMP_NTZ(6)) > TIMESTAMP
      '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(CAST(CONVERT_TIMEZONE('UTC',
            "SEEN") AS TIMESTAMP_NTZ(6)) AS TIMESTAMP_NTZ(6)) END AS "SEEN", "AUDIT__BEFORE_0", CASE
      WHEN "AUDIT__BEFORE_1" < DATE '0001-01-01' THEN DATE '0001-01-01' WHEN "AUDIT__BEFORE_1" >
      DATE '9999-12-31' THEN DATE '9999-12-31' ELSE CAST("AUDIT__BEFORE_1" AS DATE) END AS
      "AUDIT__BEFORE_1", "AUDIT__BEFORE_2", "AUDIT__BEFORE_3", CASE WHEN CAST(CONVERT_TIMEZONE('UTC',
          "AUDIT__BEFORE_4") AS TIMESTAMP_NTZ(6)) < TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP
      '2026-01-01 00:00:00' WHEN CAST(CONVERT_TIMEZONE('UTC', "AUDIT__BEFORE_4") AS TIMESTAMP_NTZ(6))
      > TIMESTAMP '2026-01-01 00:00:00' THEN TIMESTAMP '2026-01-01 00:00:00' ELSE CAST(CAST(CONVERT_TIMEZONE('UTC',
            "AUDIT__BEFORE_4") AS TIMESTAMP_NTZ(6)) AS TIMESTAMP_NTZ(6)) END AS "AUDIT__BEFORE_4"
  FROM (
    SELECT w."ID", w."AMOUNT", w."RATIO", w."PAID", w."DAY", w."SEEN", w."AUDIT__INGEST_TIMESTAMP",
        w."AUDIT__UPDATE_TIMESTAMP", SHA2(COALESCE(CAST(LENGTH(RTRIM(RTRIM(CAST(w."AMOUNT" AS
                      VARCHAR), '0'), '.')) AS VARCHAR) || ':' || RTRIM(RTRIM(CAST(w."AMOUNT" AS
                  VARCHAR), '0'), '.'), '-') || COALESCE(CAST(LENGTH(TO_VARCHAR(w."DAY",
                  'YYYY-MM-DD')) AS VARCHAR) || ':' || TO_VARCHAR(w."DAY", 'YYYY-MM-DD'), '-') ||
          COALESCE(CAST(LENGTH(CAST(w."PAID" AS VARCHAR)) AS VARCHAR) || ':' || CAST(w."PAID" AS
              VARCHAR), '-') || COALESCE(CAST(LENGTH(CASE WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO"))
                = w."RATIO" THEN TO_VARCHAR(w."RATIO") WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO",
                    'FM9.99999999999999EE')) = w."RATIO" THEN TO_VARCHAR(w."RATIO",
                  'FM9.99999999999999EE') WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO",
                    'FM9.999999999999999EE')) = w."RATIO" THEN TO_VARCHAR(w."RATIO",
                  'FM9.999999999999999EE') ELSE TO_VARCHAR(w."RATIO", 'FM9.9999999999999999EE') END)
              AS VARCHAR) || ':' || CASE WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO")) = w."RATIO" THEN
            TO_VARCHAR(w."RATIO") WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE'))
            = w."RATIO" THEN TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE') WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO",
                'FM9.999999999999999EE')) = w."RATIO" THEN TO_VARCHAR(w."RATIO",
              'FM9.999999999999999EE') ELSE TO_VARCHAR(w."RATIO", 'FM9.9999999999999999EE') END, '-')
          || COALESCE(CAST(LENGTH(RTRIM(RTRIM(TO_VARCHAR(CAST(CONVERT_TIMEZONE('UTC', w."SEEN") AS
                        TIMESTAMP_NTZ(6)), 'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.')) AS VARCHAR) ||
            ':' || RTRIM(RTRIM(TO_VARCHAR(CAST(CONVERT_TIMEZONE('UTC', w."SEEN") AS TIMESTAMP_NTZ(6)),
                  'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.'), '-'), 256) AS "AUDIT__ROW_HASH",
        TIMESTAMP '2026-01-01 00:00:00' AS "AUDIT__CREATED_AT", TIMESTAMP '2026-01-01 00:00:00' AS
        "AUDIT__CHANGED_AT", CAST(NULL AS NUMBER(9,2)) AS "AUDIT__BEFORE_0", CAST(NULL AS DATE) AS
        "AUDIT__BEFORE_1", CAST(NULL AS BOOLEAN) AS "AUDIT__BEFORE_2", CAST(NULL AS FLOAT) AS
        "AUDIT__BEFORE_3", CAST(NULL AS TIMESTAMP_LTZ(6)) AS "AUDIT__BEFORE_4", CAST(NULL AS VARCHAR)
        AS "AUDIT__DIFFERS", CASE WHEN (1 = 0) THEN 'stale' WHEN w."AUDIT__IS_DELETE" = 1 THEN
        'unchanged' ELSE 'inserted' END AS "AUDIT__ACTION", CASE WHEN (1 = 0) OR (1 = 0) THEN 0 ELSE
        1 END AS "AUDIT__WRITE", w."AUDIT__IS_DELETE", 0 AS "AUDIT__INFERRED", 0 AS
        "AUDIT__UNBACKED"
    FROM "IA_STAGED" w
    WHERE w."AUDIT__RANK" = 1 AND w."AUDIT__COUNTED" = 1) x
  WHERE "AUDIT__ACTION" = 'inserted' LIMIT 5) s;

CREATE TABLE "SILVER"."T" ("ID" NUMBER(10,0), "AMOUNT" NUMBER(9,2), "RATIO" FLOAT, "PAID" BOOLEAN,
      "DAY" DATE, "SEEN" TIMESTAMP_LTZ(6), "AUDIT__INGEST_TIMESTAMP" TIMESTAMP_NTZ(6),
      "AUDIT__UPDATE_TIMESTAMP" TIMESTAMP_NTZ(6), "AUDIT__ROW_HASH" VARCHAR, "AUDIT__CREATED_AT"
      TIMESTAMP_NTZ(6), "AUDIT__CHANGED_AT" TIMESTAMP_NTZ(6));

-- in a transaction
INSERT INTO "SILVER"."T" ("ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", "AUDIT__INGEST_TIMESTAMP",
      "AUDIT__UPDATE_TIMESTAMP", "AUDIT__ROW_HASH", "AUDIT__CREATED_AT", "AUDIT__CHANGED_AT")
SELECT "ID", "AMOUNT", "RATIO", "PAID", "DAY", "SEEN", "AUDIT__INGEST_TIMESTAMP",
    "AUDIT__UPDATE_TIMESTAMP", "AUDIT__ROW_HASH", "AUDIT__CREATED_AT", "AUDIT__CHANGED_AT"
FROM (
  SELECT w."ID", w."AMOUNT", w."RATIO", w."PAID", w."DAY", w."SEEN", w."AUDIT__INGEST_TIMESTAMP",
      w."AUDIT__UPDATE_TIMESTAMP", SHA2(COALESCE(CAST(LENGTH(RTRIM(RTRIM(CAST(w."AMOUNT" AS VARCHAR),
                  '0'), '.')) AS VARCHAR) || ':' || RTRIM(RTRIM(CAST(w."AMOUNT" AS VARCHAR), '0'),
            '.'), '-') || COALESCE(CAST(LENGTH(TO_VARCHAR(w."DAY", 'YYYY-MM-DD')) AS VARCHAR) || ':'
          || TO_VARCHAR(w."DAY", 'YYYY-MM-DD'), '-') || COALESCE(CAST(LENGTH(CAST(w."PAID" AS
                VARCHAR)) AS VARCHAR) || ':' || CAST(w."PAID" AS VARCHAR), '-') || COALESCE(CAST(LENGTH(CASE
              WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO")) = w."RATIO" THEN TO_VARCHAR(w."RATIO") WHEN
              TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE')) = w."RATIO" THEN
              TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE') WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO",
                  'FM9.999999999999999EE')) = w."RATIO" THEN TO_VARCHAR(w."RATIO",
                'FM9.999999999999999EE') ELSE TO_VARCHAR(w."RATIO", 'FM9.9999999999999999EE') END)
            AS VARCHAR) || ':' || CASE WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO")) = w."RATIO" THEN
          TO_VARCHAR(w."RATIO") WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE')) =
          w."RATIO" THEN TO_VARCHAR(w."RATIO", 'FM9.99999999999999EE') WHEN TRY_TO_DOUBLE(TO_VARCHAR(w."RATIO",
              'FM9.999999999999999EE')) = w."RATIO" THEN TO_VARCHAR(w."RATIO",
            'FM9.999999999999999EE') ELSE TO_VARCHAR(w."RATIO", 'FM9.9999999999999999EE') END, '-')
        || COALESCE(CAST(LENGTH(RTRIM(RTRIM(TO_VARCHAR(CAST(CONVERT_TIMEZONE('UTC', w."SEEN") AS
                      TIMESTAMP_NTZ(6)), 'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.')) AS VARCHAR) ||
          ':' || RTRIM(RTRIM(TO_VARCHAR(CAST(CONVERT_TIMEZONE('UTC', w."SEEN") AS TIMESTAMP_NTZ(6)),
                'YYYY-MM-DD HH24:MI:SS.FF9'), '0'), '.'), '-'), 256) AS "AUDIT__ROW_HASH", TIMESTAMP
      '2026-01-01 00:00:00' AS "AUDIT__CREATED_AT", TIMESTAMP '2026-01-01 00:00:00' AS
      "AUDIT__CHANGED_AT", CAST(NULL AS NUMBER(9,2)) AS "AUDIT__BEFORE_0", CAST(NULL AS DATE) AS
      "AUDIT__BEFORE_1", CAST(NULL AS BOOLEAN) AS "AUDIT__BEFORE_2", CAST(NULL AS FLOAT) AS
      "AUDIT__BEFORE_3", CAST(NULL AS TIMESTAMP_LTZ(6)) AS "AUDIT__BEFORE_4", CAST(NULL AS VARCHAR)
      AS "AUDIT__DIFFERS", CASE WHEN (1 = 0) THEN 'stale' WHEN w."AUDIT__IS_DELETE" = 1 THEN
      'unchanged' ELSE 'inserted' END AS "AUDIT__ACTION", CASE WHEN (1 = 0) OR (1 = 0) THEN 0 ELSE 1
      END AS "AUDIT__WRITE", w."AUDIT__IS_DELETE", 0 AS "AUDIT__INFERRED", 0 AS "AUDIT__UNBACKED"
  FROM "IA_STAGED" w
  WHERE w."AUDIT__RANK" = 1 AND w."AUDIT__COUNTED" = 1) x
WHERE "AUDIT__WRITE" = 1 AND "AUDIT__IS_DELETE" = 0 ORDER BY "ID";
