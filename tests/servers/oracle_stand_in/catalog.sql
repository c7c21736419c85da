-- What seerdb and orafce lack, or answer as PostgreSQL would. This schema is searched before theirs.
CREATE SCHEMA app;
CREATE SCHEMA bridge;
CREATE SCHEMA dbms_crypto;
CREATE SCHEMA IF NOT EXISTS dbms_lob;
SET search_path = bridge, public, sys, oracle, pg_catalog;

-- LOBs are types of their own with no operators: as on Oracle, =, ORDER BY, DISTINCT and UNION refuse them.
CREATE TYPE clob;
CREATE FUNCTION clob_in(cstring) RETURNS clob LANGUAGE internal IMMUTABLE STRICT AS 'textin';
CREATE FUNCTION clob_out(clob) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'textout';
CREATE TYPE clob (INPUT = clob_in, OUTPUT = clob_out, LIKE = text);
CREATE CAST (text AS clob) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE CAST (varchar AS clob) WITHOUT FUNCTION AS ASSIGNMENT;
CREATE TYPE blob;
CREATE FUNCTION blob_in(cstring) RETURNS blob LANGUAGE internal IMMUTABLE STRICT AS 'byteain';
CREATE FUNCTION blob_out(blob) RETURNS cstring LANGUAGE internal IMMUTABLE STRICT AS 'byteaout';
CREATE TYPE blob (INPUT = blob_in, OUTPUT = blob_out, LIKE = bytea);
CREATE CAST (bytea AS blob) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (blob AS bytea) WITHOUT FUNCTION;

CREATE FUNCTION to_clob(text) RETURNS clob RETURN $1::clob;
CREATE FUNCTION to_clob(clob) RETURNS clob RETURN $1;
DROP FUNCTION to_blob(bytea);
CREATE FUNCTION to_blob(blob) RETURNS blob RETURN $1;
-- A LOB that does not fit a VARCHAR2 is an error, where PostgreSQL would cut it.
CREATE FUNCTION to_char(clob) RETURNS text LANGUAGE plpgsql STRICT AS $$
BEGIN
    IF octet_length($1::text) > 4000 THEN
        RAISE 'Buffer too small for CLOB to CHAR conversion' USING ERRCODE = '22835';
    END IF;
    RETURN $1::text;
END $$;
CREATE FUNCTION to_varchar(clob) RETURNS varchar RETURN to_char($1);
CREATE CAST (clob AS varchar) WITH FUNCTION to_varchar(clob) AS ASSIGNMENT;
CREATE FUNCTION length(clob) RETURNS int RETURN pg_catalog.length($1::text);
CREATE FUNCTION substr(clob, int, int) RETURNS clob RETURN pg_catalog.substr($1::text, $2, $3)::clob;
CREATE FUNCTION ltrim(clob, text) RETURNS clob RETURN pg_catalog.ltrim($1::text, $2)::clob;
CREATE FUNCTION rtrim(clob, text) RETURNS clob RETURN pg_catalog.rtrim($1::text, $2)::clob;
CREATE FUNCTION clob_concat(clob, clob) RETURNS clob RETURN ($1::text || $2::text)::clob;
CREATE OPERATOR || (LEFTARG = clob, RIGHTARG = clob, FUNCTION = clob_concat);
CREATE FUNCTION dbms_lob.compare(clob, clob) RETURNS int RETURN ($1::text <> $2::text)::int;
CREATE FUNCTION dbms_lob.compare(blob, blob) RETURNS int RETURN ($1::bytea <> $2::bytea)::int;
CREATE FUNCTION dbms_lob.getlength(blob) RETURNS int RETURN octet_length($1::bytea);
CREATE FUNCTION dbms_lob.substr(blob, int, int) RETURNS bytea RETURN pg_catalog.substr($1::bytea, $3, $2);
CREATE FUNCTION dbms_crypto.hash(clob, int) RETURNS bytea RETURN sha256(convert_to($1::text, 'UTF8'));
CREATE FUNCTION dbms_crypto.hash(blob, int) RETURNS bytea RETURN sha256($1::bytea);

-- Like 23ai's JSON, PostgreSQL's json has no equality.
CREATE FUNCTION json_serialize(json) RETURNS clob RETURN $1::text::clob;
CREATE FUNCTION json(clob) RETURNS json RETURN $1::text::json;

-- JSON in text. What gives a scalar gives NULL for a list or an object. As from 21c on, the reverse does not hold.
CREATE FUNCTION is_json(text) RETURNS boolean LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM $1::jsonb;
    RETURN true;
EXCEPTION WHEN data_exception THEN
    RETURN false;
END $$;
CREATE FUNCTION json_plain(json) RETURNS clob RETURN CASE json_typeof($1)
    WHEN 'number' THEN trim_scale($1::text::numeric)::text
    WHEN 'string' THEN NULLIF($1 #>> '{}', '')
    WHEN 'boolean' THEN $1::text END::clob;
CREATE FUNCTION json_member(clob, text) RETURNS json RETURN $1::text::json -> (pg_catalog.substr($2, 3)::json #>> '{}');
CREATE FUNCTION json_value(clob, text) RETURNS clob RETURN json_plain(json_member($1, $2));
CREATE FUNCTION json_query(clob, text) RETURNS clob RETURN json_member($1, $2)::text::clob;
CREATE FUNCTION json_elements(clob) RETURNS TABLE (place numeric, plain clob, composite clob) LANGUAGE sql
    AS 'SELECT n::numeric, json_plain(e), e::text::clob FROM json_array_elements($1::text::json) WITH ORDINALITY t (e, n)';
CREATE FUNCTION regexp_instr(clob, text) RETURNS int RETURN pg_catalog.regexp_instr($1::text, $2);
CREATE FUNCTION regexp_replace(clob, text, text, int, int, text) RETURNS clob RETURN NULLIF(pg_catalog.regexp_replace(
    $1::text, $2, COALESCE($3, ''), $4, $5, CASE WHEN $6 = 'i' THEN 'i' ELSE 'c' END), '')::clob;

-- The type of a column that is declared NUMBER INVISIBLE.
CREATE DOMAIN invisible AS numeric;

-- Empty text is NULL.
CREATE FUNCTION ltrim(text, text) RETURNS text RETURN NULLIF(pg_catalog.ltrim($1, $2), '');
CREATE FUNCTION rtrim(text, text) RETURNS text RETURN NULLIF(pg_catalog.rtrim($1, $2), '');
CREATE FUNCTION substr(text, int, int) RETURNS text RETURN NULLIF(oracle.substr($1, $2, $3), '');
CREATE FUNCTION translate(text, text, text) RETURNS text RETURN NULLIF(pg_catalog.translate($1, $2, $3), '');
CREATE FUNCTION replace(text, text, text) RETURNS text
    RETURN NULLIF(pg_catalog.replace($1, $2, COALESCE($3, '')), '');
CREATE FUNCTION regexp_replace(text, text, text) RETURNS text
    RETURN NULLIF(pg_catalog.regexp_replace($1, $2, COALESCE($3, ''), 'g'), '');
CREATE FUNCTION regexp_replace(text, text, text, int, int, text) RETURNS text
    RETURN NULLIF(pg_catalog.regexp_replace($1, $2, COALESCE($3, ''), $4, $5, CASE WHEN $6 = 'i' THEN 'i' ELSE 'c' END), '');
CREATE FUNCTION regexp_like(text, text, text) RETURNS boolean RETURN $1 ~ $2;

CREATE FUNCTION decode(anycompatible, anycompatible, int, int) RETURNS int LANGUAGE sql
    AS 'SELECT CASE WHEN $1 IS NOT DISTINCT FROM $2 THEN $3 ELSE $4 END';
CREATE FUNCTION standard_hash(text, text) RETURNS bytea RETURN sha256(convert_to($1, 'UTF8'));
CREATE FUNCTION to_char(numeric, text, text) RETURNS text RETURN sys.ora_number_text($1);
CREATE FUNCTION to_char(text) RETURNS text RETURN $1;
CREATE FUNCTION to_char(float8) RETURNS text RETURN pg_catalog.upper($1::text);
CREATE FUNCTION to_number(text) RETURNS numeric RETURN $1::numeric;
CREATE FUNCTION to_number(text, text) RETURNS numeric RETURN ('x' || pg_catalog.lpad($1, 16, '0'))::bit(64)::int8;
CREATE FUNCTION to_date(text, text) RETURNS ora_date RETURN pg_catalog.to_timestamp($1, $2)::timestamp;
CREATE FUNCTION sys_extract_utc(ora_tstz) RETURNS timestamp RETURN ($1).utc AT TIME ZONE 'UTC';
CREATE FUNCTION sys_extract_utc(timestamptz) RETURNS timestamp RETURN $1 AT TIME ZONE 'UTC';

-- MAX keeps its argument's type, where PostgreSQL would first cast a zoned timestamp to its own.
CREATE FUNCTION later(ora_tstz, ora_tstz) RETURNS ora_tstz STRICT RETURN CASE WHEN ($2).utc > ($1).utc THEN $2 ELSE $1 END;
CREATE AGGREGATE max(ora_tstz) (SFUNC = later, STYPE = ora_tstz);

-- The host is seven hours behind UTC, which shows any confusion of the two.
CREATE FUNCTION host_time(timestamptz) RETURNS ora_date
    RETURN date_trunc('second', $1 AT TIME ZONE 'UTC') - INTERVAL '7 hours';
-- A test imitates TIME_AT_DBTIMEZONE by giving this table the database's offset.
CREATE TABLE time_at_dbtimezone (hours int);
CREATE FUNCTION database_zone() RETURNS text STABLE
    RETURN pg_catalog.to_char(COALESCE((SELECT hours FROM time_at_dbtimezone), 0), 'SG00') || ':00';
CREATE FUNCTION systimestamp() RETURNS ora_tstz STABLE
    RETURN ROW(statement_timestamp(), COALESCE((SELECT hours FROM time_at_dbtimezone), -7) * 3600)::ora_tstz;
CREATE FUNCTION sysdate() RETURNS ora_date STABLE RETURN host_time(statement_timestamp());

CREATE FUNCTION "user"() RETURNS text RETURN 'APP';
CREATE FUNCTION sys_context(text, text) RETURNS text
    RETURN CASE $2 WHEN 'SID' THEN pg_backend_pid()::text WHEN 'INSTANCE' THEN '1'
        ELSE NULLIF(current_setting('userenv.' || pg_catalog.lower($2), true), '') END;
CREATE VIEW "gv$session" AS
    SELECT '1' AS inst_id, pid::text AS sid, 'USER' AS type, upper(state) AS status,
        host_time(backend_start) AS logon_time, host_time(query_start) AS sql_exec_start,
        CASE split_part(query, ' ', 1) WHEN 'INSERT' THEN 2 WHEN 'UPDATE' THEN 6 WHEN 'MERGE' THEN 189 END AS command
    FROM pg_stat_activity WHERE datname = current_database();
-- A test imitates DBMS_RLS.ADD_POLICY by adding a row here.
CREATE TABLE all_policies (object_owner text, object_name text, policy_name text, enable text, sel text);
CREATE VIEW all_mviews AS SELECT upper(matviewname) AS mview_name, 'DEMAND' AS refresh_mode FROM pg_matviews;
CREATE VIEW "gv$transaction" AS
    SELECT host_time(xact_start) AS start_date, NULLIF(application_name, '') AS name
    FROM pg_stat_activity WHERE backend_xid IS NOT NULL AND datname = current_database();
CREATE VIEW all_tables AS
    SELECT upper(schemaname) AS owner, upper(tablename) AS table_name, 'NO' AS dropped, 'NO' AS nested,
        'N' AS secondary, 'N' AS temporary, NULL AS iot_type
    FROM pg_tables;
CREATE VIEW all_tab_columns AS
    SELECT upper(table_schema) AS owner, upper(table_name) AS table_name, upper(column_name) AS column_name,
        pg_catalog.left(is_nullable, 1) AS nullable,
        CASE WHEN domain_name IS NULL OR domain_name <> 'invisible' THEN ordinal_position::int END AS column_id
    FROM information_schema.columns;
CREATE VIEW all_indexes AS
    SELECT upper(t.relnamespace::regnamespace::text) AS owner, upper(i.relname) AS index_name, x.*,
        upper(t.relnamespace::regnamespace::text) AS table_owner, upper(t.relname) AS table_name,
        CASE WHEN x.indisunique THEN 'UNIQUE' ELSE 'NONUNIQUE' END AS uniqueness
    FROM (SELECT indexrelid, indrelid, indisunique, indisprimary, indkey FROM pg_index) x
    JOIN pg_class i ON i.oid = x.indexrelid JOIN pg_class t ON t.oid = x.indrelid;
CREATE VIEW all_ind_columns AS
    SELECT owner AS index_owner, index_name, COALESCE(upper(attname), 'SYS_NC00009$') AS column_name,
        k.n AS column_position
    FROM all_indexes CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS k (number, n)
    LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = k.number;
CREATE VIEW all_constraints AS
    SELECT owner, index_name AS constraint_name, table_name, 'P' AS constraint_type, 'ENABLED' AS status,
        'VALIDATED' AS validated
    FROM all_indexes WHERE indisprimary;
CREATE VIEW all_cons_columns AS
    SELECT index_owner AS owner, index_name AS constraint_name, column_name, column_position AS position
    FROM all_ind_columns;
CREATE VIEW user_tables AS SELECT table_name, dropped FROM all_tables WHERE owner = 'APP';
CREATE VIEW user_views AS SELECT upper(viewname) AS view_name FROM pg_views WHERE schemaname = 'app';
CREATE VIEW user_indexes AS
    SELECT upper(indexname) AS index_name, upper(tablename) AS table_name FROM pg_indexes WHERE schemaname = 'app';
CREATE VIEW all_tab_privs AS
    SELECT upper(table_schema) AS table_schema, upper(table_name) AS table_name, upper(grantee) AS grantee,
        privilege_type::text AS privilege, is_grantable::text AS grantable
    FROM information_schema.table_privileges WHERE grantee <> grantor;

-- Functions of values alone may be inlined and folded.
UPDATE pg_proc SET provolatile = 's' WHERE provolatile = 'v' AND pronamespace = 'bridge'::regnamespace;
