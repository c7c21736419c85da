SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA clean;
CREATE SCHEMA etl;
CREATE SCHEMA landed;
CREATE SCHEMA raw;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE clean.customers (
    name text,
    credit numeric(12,2),
    id bigint,
    updated_at timestamp without time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE clean.customers__deleted (
    id bigint,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text
);
CREATE TABLE clean.customers__rejects (
    name text,
    credit numeric(12,2),
    id bigint,
    updated_at timestamp without time zone,
    audit__deleted boolean,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone
);
CREATE TABLE clean.events (
    id bigint,
    level integer,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE clean.events__merged (
    stretch timestamp without time zone,
    merged_rows bigint,
    checksum numeric(38,0),
    newest timestamp without time zone
);
CREATE TABLE clean.events__rejects (
    id text,
    level text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone
);
CREATE TABLE clean.orders (
    id bigint,
    customer text,
    amount numeric(9,2),
    day date,
    note text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE clean.orders__changes (
    id bigint,
    customer text,
    amount numeric(9,2),
    day date,
    note text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__operation text,
    audit__batch_id text,
    audit__changed_at timestamp without time zone,
    idempotency_key text
);
CREATE TABLE clean.orders__deleted (
    id bigint,
    day date,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text
);
CREATE TABLE clean.orders__rejects (
    id text,
    customer text,
    amount text,
    day text,
    note text,
    op text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone
);
CREATE TABLE clean.prices (
    id integer,
    price double precision,
    sold boolean,
    since timestamp with time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE clean.prices__changes (
    id integer,
    price double precision,
    sold boolean,
    since timestamp with time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__operation text,
    audit__batch_id text,
    audit__changed_at timestamp without time zone,
    idempotency_key text
);
CREATE TABLE clean.prices__rejects (
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    id text,
    price text,
    sold text,
    since text
);
CREATE TABLE etl.format_version (
    version bigint
);
CREATE TABLE etl.job_state (
    table_name text,
    status text,
    watermark timestamp without time zone,
    row_count bigint,
    owner text,
    lease_until timestamp without time zone,
    batch_id text,
    data_version text,
    revision bigint,
    last_started_at timestamp without time zone,
    last_finished_at timestamp without time zone,
    last_written_at timestamp without time zone,
    last_error text,
    details text,
    updated_by text,
    updated_at timestamp without time zone
);
CREATE TABLE etl.loaded_files (
    table_name text,
    path text,
    loaded_at timestamp without time zone,
    captured_at timestamp without time zone,
    batch_id text,
    sha256 text,
    file_stamp text,
    size_bytes bigint,
    rejected_rows bigint,
    loaded_rows bigint
);
CREATE TABLE etl.locks (
    table_name text
);
CREATE TABLE etl.runs (
    batch_id text,
    table_name text,
    run_mode text,
    status text,
    started_at timestamp without time zone,
    finished_at timestamp without time zone,
    window_from timestamp without time zone,
    window_to timestamp without time zone,
    loaded_files bigint,
    loaded_rows bigint,
    rows_read bigint,
    inserted_rows bigint,
    updated_rows bigint,
    deleted_rows bigint,
    unchanged_rows bigint,
    stale_rows bigint,
    duplicate_rows bigint,
    rejected_rows bigint,
    error text,
    owner text
);
CREATE TABLE landed.customers (
    id bigint,
    name text,
    credit numeric(9,2),
    updated_at timestamp without time zone
);
CREATE TABLE landed.events (
    id text,
    level text,
    seen_at timestamp without time zone,
    loaded_at timestamp without time zone
);
CREATE TABLE landed.names (
    id bigint,
    name text,
    theirs text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE landed.names__rejects (
    id bigint,
    name text,
    updated_at timestamp without time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone
);
CREATE TABLE public.shouted (
    id integer,
    customer text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE public.shouted__rejects (
    audit__source_file text,
    audit__row_number bigint,
    id text,
    customer text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone
);
CREATE TABLE raw.customers (
    name text,
    credit numeric(12,2),
    id bigint,
    updated_at timestamp without time zone,
    audit__deleted boolean,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE raw.names (
    id bigint,
    name text,
    updated_at timestamp without time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE raw.orders (
    id text,
    customer text,
    amount text,
    day text,
    note text,
    op text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE raw.orders__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone
);
CREATE TABLE raw.prices (
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint,
    id text,
    price text,
    sold text,
    since text
);
CREATE TABLE raw.prices__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone
);
INSERT INTO clean.customers VALUES ('Zoë', 10.00, 1, '2026-01-01 00:00:00', '2026-12-26 08:11:13.680843', '2026-12-26 08:11:13.680757', 'c31ef1627eb73dc21c93fdec573191fa54fde615920d4e63dfa76de7c608f1a1', '2026-12-26 08:11:13.828091', '2026-12-26 08:11:13.828091');
INSERT INTO clean.customers VALUES ('Bob', 20.50, 2, '2026-01-02 00:00:00', '2026-12-26 08:11:13.680843', '2026-12-26 08:11:13.680757', '9e1fea8e814773fc05928404b4c5c810c1c4e0db8a9ae3ffb9db1808221d31a9', '2026-12-26 08:11:13.828091', '2026-12-26 08:11:13.828091');
INSERT INTO clean.customers__deleted VALUES (3, '2026-12-26 08:11:15.258547', '2026-12-26 08:11:15.256464', 'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff');
INSERT INTO clean.events VALUES (1, 1, '2026-01-01 09:00:00', '2026-01-01 09:10:00', 'd6b5915c46057bcb005f46f6433df65609dd3a7a57af75ac1a5a4a7c299ebffb', '2026-12-26 08:11:13.877752', '2026-12-26 08:11:13.877752');
INSERT INTO clean.events__merged VALUES ('2026-01-01 10:00:00', 1, 6034915559332960640, '2026-01-01 10:10:00');
INSERT INTO clean.events__merged VALUES ('2026-01-01 09:00:00', 1, 7916977410796169060, '2026-01-01 09:10:00');
INSERT INTO clean.events__rejects VALUES ('2', 'high', '2026-01-01 10:00:00', '2026-01-01 10:10:00', 'level', 'high', 'not a valid integer', '835bfd56a418021d9e83701fe7b4ba312b30c7071d48117d13979e8cc985d422-1', '20261226T081113-97551a27', '2026-12-26 08:11:13.877752');
INSERT INTO clean.orders VALUES (1, 'Zoë', 1.50, '2026-01-01', 'a', '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '999196793f7b9e42564d22b4f0efef982340443283a7b908c19d0c66db863801', '2026-12-26 08:11:13.719703', '2026-12-26 08:11:13.719703');
INSERT INTO clean.orders VALUES (5, 'Eve', 1234.50, '2026-01-03', NULL, '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', 'ae5eb254e30e91d26b6d0741d0748e484c12898c901c7dd593979855cdaad44d', '2026-12-26 08:11:14.110357', '2026-12-26 08:11:14.110357');
INSERT INTO clean.orders__changes VALUES (1, 'Zoë', 1.50, '2026-01-01', 'a', '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '999196793f7b9e42564d22b4f0efef982340443283a7b908c19d0c66db863801', 'insert', '20261226T081113-136e4b7c', '2026-12-26 08:11:13.719703', 'clean.orders:931a88f1f248ec8fd97b2612639a2a726ea4b3fef8eea3803f66f4a0488ebcf6');
INSERT INTO clean.orders__changes VALUES (2, 'Bob', 2.00, '2026-01-01', NULL, '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', 'e81392e6595036b8e429dce73929661997d9cc2dd9a9753691d05d96eb7620c2', 'insert', '20261226T081113-136e4b7c', '2026-12-26 08:11:13.719703', 'clean.orders:9b8001ad99fc15e366a7ea835c2b9de7ebf7035345cf357e1e732d290af9cc22');
INSERT INTO clean.orders__changes VALUES (2, 'Bob', 2.00, '2026-01-03', NULL, '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', 'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff', 'delete', '20261226T081114-d554d534', '2026-12-26 08:11:14.110357', 'clean.orders:47e72dbaca589c39a8830707eeb26aa312a69ce86f6e671416571363f4390670');
INSERT INTO clean.orders__changes VALUES (5, 'Eve', 1234.50, '2026-01-03', NULL, '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', 'ae5eb254e30e91d26b6d0741d0748e484c12898c901c7dd593979855cdaad44d', 'insert', '20261226T081114-d554d534', '2026-12-26 08:11:14.110357', 'clean.orders:0ff90a049502288ba8b5660e434d55d9d09668250d4e2e3a59e8ee760bca8538');
INSERT INTO clean.orders__deleted VALUES (2, '2026-01-03', '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', 'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff');
INSERT INTO clean.orders__rejects VALUES ('3', '?', 'n/a', '01.01.2026', NULL, NULL, '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '20260101.csv', 3, 'amount', 'n/a', 'not a valid decimal(9,2)', '07764d2780ff98584d77670651471589312d6b0127a0b6f6db98af482ee05b1d-1', '20261226T081113-136e4b7c', '2026-12-26 08:11:13.719703');
INSERT INTO clean.prices VALUES (1, 1.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '96a127e607ab80cfe0989561c5380273fd85e1f5d05a3a290cb4dd33691caca5', '2026-12-26 08:11:14.469939', '2026-12-26 08:11:14.469939');
INSERT INTO clean.prices VALUES (2, 2.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '6398ab87aa769fbfee1e58c74265f4e1bfcfa7f079ebf2b307287b684ded2923', '2026-12-26 08:11:14.469939', '2026-12-26 08:11:14.469939');
INSERT INTO clean.prices VALUES (3, 3.5, false, NULL, '2026-01-03 00:00:00', '2026-12-26 08:11:14.926673', '65020bb9454e20e8e8445c3c046deef8393cd5a48a3f3740633aa9755e6b251c', '2026-12-26 08:11:14.469939', '2026-12-26 08:11:15.131118');
INSERT INTO clean.prices__changes VALUES (1, 1.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '96a127e607ab80cfe0989561c5380273fd85e1f5d05a3a290cb4dd33691caca5', 'insert', '20261226T081114-4d272ba7', '2026-12-26 08:11:14.469939', 'clean.prices:64077cbd7533c23c6b3be13ad769f8cee2de50415c45be56eed568645e6396f5');
INSERT INTO clean.prices__changes VALUES (2, 2.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '6398ab87aa769fbfee1e58c74265f4e1bfcfa7f079ebf2b307287b684ded2923', 'insert', '20261226T081114-4d272ba7', '2026-12-26 08:11:14.469939', 'clean.prices:f6bd167702905499ee668b26f86e0b41f89ea50aded3829406af6449ceded87a');
INSERT INTO clean.prices__changes VALUES (3, 3.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', 'e89bde2527a46122a03323a1cd841049df0e1ba3b57803967e387488353e6377', 'insert', '20261226T081114-4d272ba7', '2026-12-26 08:11:14.469939', 'clean.prices:4b30376d7e8672b410bb596e29f99f972ba47c0ae660cf83791646aebac9eba6');
INSERT INTO clean.prices__changes VALUES (4, 4.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '34d7c6d67574f2366a586bd9e10307e9e9b875a26e30d3005954721d6f983d98', 'insert', '20261226T081114-4d272ba7', '2026-12-26 08:11:14.469939', 'clean.prices:ede4197d66543da2adf29f74e65bff0dfa292fcae97ce0bbdd74e23997894a8d');
INSERT INTO clean.prices__changes VALUES (3, 3.5, false, NULL, '2026-01-03 00:00:00', '2026-12-26 08:11:14.926673', '65020bb9454e20e8e8445c3c046deef8393cd5a48a3f3740633aa9755e6b251c', 'update', '20261226T081115-b1ed01f2', '2026-12-26 08:11:15.131118', 'clean.prices:7882e1b5341e97498d21e0ca6a98cce39251fc8500cfed00bcd1531fbaab54fa');
INSERT INTO clean.prices__changes VALUES (4, 4.25, true, '2025-12-31 17:00:00-07', '2026-01-03 00:00:00', '2026-12-26 08:11:14.926673', 'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff', 'delete', '20261226T081115-b1ed01f2', '2026-12-26 08:11:15.131118', 'clean.prices:82711ff76cb53880d088e233c2eb2a047c7e341547576846d255cddbfd399ebf');
INSERT INTO clean.prices__rejects VALUES ('2026-01-03 00:00:00', '2026-12-26 08:11:14.926673', '20260103.csv', 2, 'price', 'dear', 'not a valid double', '9e1324edba12bc60713c45dc54abd15b383f797bbbfb5c6dbace785845dcf9b1-1', '20261226T081115-b1ed01f2', '2026-12-26 08:11:15.131118', '2', 'dear', 'no', NULL);
INSERT INTO etl.format_version VALUES (1);
INSERT INTO etl.job_state VALUES ('clean.orders', 'IDLE', '2026-12-26 08:11:13.929403', 2, NULL, NULL, '20261226T081115-11f549af', '20261226T081114-d554d534', 6, '2026-12-26 08:11:15.448171', '2026-12-26 08:11:15.457552', '2026-12-26 08:11:14.110357', NULL, '{"signature": {"declared": "9e1c00eb406c", "identity": {"source": "raw.orders", "key": ["id"], "order_by": ["day"], "sql": null, "deleted_when": ["op", "D"], "snapshot": false}, "columns": {"id": ["bigint", null, 0, false, ""], "customer": ["text", null, 0, false, ""], "amount": ["decimal", 9, 2, false, ""], "day": ["date", null, 0, false, ""], "note": ["text", null, 0, false, ""]}, "hashed": ["amount", "customer"], "changes": true, "skipped": [], "casts": {"id": "66969ad98e3d", "customer": "185458c56e23", "amount": "66969ad98e3d", "day": "4f35ea864c54", "note": "66969ad98e3d"}}, "irregular": ["amount"], "adopted": false}', 'loader', '2026-12-26 08:11:15.463356');
INSERT INTO etl.job_state VALUES ('landed.names', 'IDLE', '2026-12-26 08:11:13.701055', 4, NULL, NULL, '20261226T081115-2e8e7ad8', '20261226T081113-9c06c309', 6, '2026-12-26 08:11:15.795311', '2026-12-26 08:11:15.804765', '2026-12-26 08:11:13.859362', NULL, '{"signature": {"declared": "60315b52bc15", "identity": {"source": "raw.names", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false}, "columns": {"id": ["bigint", null, 0, false, ""], "name": ["text", null, 0, false, ""]}, "hashed": ["name"], "changes": false, "skipped": [], "casts": {"id": "b964e56e8662", "name": "b964e56e8662"}}, "irregular": [], "adopted": true}', 'loader', '2026-12-26 08:11:15.806667');
INSERT INTO etl.job_state VALUES ('raw.prices', 'IDLE', '2026-12-26 08:11:14.926673', 8, NULL, NULL, '20261226T081115-56dcf0cb', '20261226T081114-dceeecb7', 6, '2026-12-26 08:11:15.343996', '2026-12-26 08:11:15.350105', '2026-12-26 08:11:14.926673', NULL, '{}', 'loader', '2026-12-26 08:11:15.351322');
INSERT INTO etl.job_state VALUES ('raw.names', 'IDLE', '2026-12-26 08:11:15.397094', 3, NULL, NULL, '20261226T081115-f26e2896', '20261226T081113-59ebfa81', 6, '2026-12-26 08:11:15.389769', '2026-12-26 08:11:15.414639', '2026-12-26 08:11:13.701055', NULL, '{"captured_at": "2026-12-26T08:11:15.410491+00:00", "selection": {"table": null, "query": "9f840d1e1812be15", "where": null, "columns": null, "cursor": "20f1cce223f68ee6", "timezone": "7e5f76c94a635c21", "start": null}, "edited": []}', 'loader', '2026-12-26 08:11:15.422461');
INSERT INTO etl.job_state VALUES ('clean.events', 'IDLE', '2026-01-01 10:10:00', 1, NULL, NULL, '20261226T081115-98ae821e', '20261226T081113-97551a27', 6, '2026-12-26 08:11:15.815348', '2026-12-26 08:11:15.819726', '2026-12-26 08:11:13.877752', NULL, '{"signature": {"declared": "adc15b3da020", "identity": {"source": "landed.events", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false}, "columns": {"id": ["bigint", null, 0, false, ""], "level": ["integer", null, 0, false, ""]}, "hashed": ["level"], "changes": false, "skipped": [], "casts": {"id": "b964e56e8662", "level": "b964e56e8662"}}, "irregular": ["level"], "adopted": false, "token": "2:-1453587335997239682"}', 'loader', '2026-12-26 08:11:15.822689');
INSERT INTO etl.job_state VALUES ('clean.customers', 'IDLE', '2026-12-26 08:11:15.256464', 2, NULL, NULL, '20261226T081115-46d26969', '20261226T081115-46d26969', 6, '2026-12-26 08:11:15.746103', '2026-12-26 08:11:15.788038', '2026-12-26 08:11:15.756378', NULL, '{"signature": {"declared": "50593b758964", "identity": {"source": "raw.customers", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false}, "columns": {"name": ["text", null, 0, false, ""], "credit": ["decimal", 12, 2, false, ""], "id": ["bigint", null, 0, false, ""], "updated_at": ["timestamp", null, 0, false, ""]}, "hashed": ["credit", "name"], "changes": false, "skipped": [], "casts": {"name": "b964e56e8662", "credit": "b964e56e8662", "id": "b964e56e8662", "updated_at": "b964e56e8662"}}, "irregular": [], "adopted": false}', 'loader', '2026-12-26 08:11:15.788828');
INSERT INTO etl.job_state VALUES ('landed.events', 'IDLE', '2026-01-01 10:10:00', 2, NULL, NULL, '20261226T081115-70bd6226', '2:-1453587335997239682', 6, '2026-12-26 08:11:15.430383', '2026-12-26 08:11:15.436168', NULL, NULL, '{}', 'loader', '2026-12-26 08:11:15.438311');
INSERT INTO etl.job_state VALUES ('clean.prices', 'IDLE', '2026-12-26 08:11:14.926673', 3, NULL, NULL, '20261226T081115-443e651b', '20261226T081115-b1ed01f2', 6, '2026-12-26 08:11:15.734766', '2026-12-26 08:11:15.741019', '2026-12-26 08:11:15.131118', NULL, '{"signature": {"declared": "d415250894be", "identity": {"source": "raw.prices", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": true}, "columns": {"id": ["integer", null, 0, false, ""], "price": ["double", null, 0, false, ""], "sold": ["boolean", null, 0, false, ""], "since": ["timestamptz", null, 0, false, ""]}, "hashed": ["price", "since", "sold"], "changes": true, "skipped": ["20260102.jsonl"], "casts": {"id": "8aec1f543fa7", "price": "8aec1f543fa7", "sold": "8aec1f543fa7", "since": "8aec1f543fa7"}}, "irregular": ["since", "price"], "adopted": false}', 'loader', '2026-12-26 08:11:15.743481');
INSERT INTO etl.job_state VALUES ('raw.customers', 'IDLE', '2026-12-26 08:11:15.357123', 4, NULL, NULL, '20261226T081115-4f8e0847', '20261226T081115-dc576e7d', 7, '2026-12-26 08:11:15.354828', '2026-12-26 08:11:15.381943', '2026-12-26 08:11:15.256464', NULL, '{"captured_at": "2026-12-26T08:11:15.366467+00:00", "selection": {"table": "8d746ed9791a2ffc", "query": null, "where": "808d1bdcd0391eb0", "columns": "61eefb15c50a392b", "cursor": "20f1cce223f68ee6", "timezone": "7e5f76c94a635c21", "start": "2020-01-01T00:00:00+00:00"}, "edited": []}', 'loader', '2026-12-26 08:11:15.383285');
INSERT INTO etl.job_state VALUES ('shouted', 'IDLE', '2026-12-26 08:11:13.929403', 4, NULL, NULL, '20261226T081115-d33fe8c8', '20261226T081114-0923ed7e', 6, '2026-12-26 08:11:15.474165', '2026-12-26 08:11:15.729433', '2026-12-26 08:11:14.159461', NULL, '{"signature": {"declared": "9c21117f0f98", "identity": {"source": "raw.orders", "key": ["id"], "order_by": [], "sql": "dc9c0cd5e163", "deleted_when": null, "snapshot": false}, "columns": {"id": ["integer", null, 0, false, ""], "customer": ["text", null, 0, false, ""]}, "hashed": ["customer"], "changes": false, "skipped": [], "casts": {"id": "8aec1f543fa7", "customer": "8aec1f543fa7"}}, "irregular": [], "adopted": false}', 'loader', '2026-12-26 08:11:15.732567');
INSERT INTO etl.job_state VALUES ('raw.orders', 'IDLE', '2026-12-26 08:11:13.929403', 5, NULL, NULL, '20261226T081115-62be16e0', '20261226T081113-01c7c9ed', 6, '2026-12-26 08:11:15.320298', '2026-12-26 08:11:15.331945', '2026-12-26 08:11:13.929403', NULL, '{}', 'loader', '2026-12-26 08:11:15.33314');
INSERT INTO etl.loaded_files VALUES ('raw.orders', '20260101.csv', '2026-12-26 08:11:13.48989', '2026-01-01 00:00:00', '20261226T081113-1ad26133', '275ba1c20d2a7629f8b69d8f72e2ee013ce03706a9f58309786d6c5eecdf9d28', '118:1798272673426065918:1798272673426065918', 118, 1, 3);
INSERT INTO etl.loaded_files VALUES ('raw.orders', '20260103.csv', '2026-12-26 08:11:13.929403', '2026-01-03 00:00:00', '20261226T081113-01c7c9ed', 'aed10dfbc89d477608afd2592b2ae348bbcf2152778704016206b625e322f2c3', '86:1798272673898418022:1798272673898418022', 86, 0, 2);
INSERT INTO etl.loaded_files VALUES ('raw.prices', '20260101.jsonl', '2026-12-26 08:11:14.275478', '2026-01-01 00:00:00', '20261226T081114-d8e61831', '23fc93dbd009af61a4fa8c56c3f2233ff14106d5ffeed5b2f80f7ac355078785', '296:1798272674227148873:1798272674227148873', 296, 0, 4);
INSERT INTO etl.loaded_files VALUES ('raw.prices', '20260102.jsonl', '2026-12-26 08:11:14.622611', '2026-01-02 00:00:00', '20261226T081114-9d3ce372', '793fe70ad25cd85594c7cd4eef6443c727ef5d2ef436a24bafb4bfe7a50e0431', '52:1798272674574310059:1798272674574310059', 52, 0, 1);
INSERT INTO etl.loaded_files VALUES ('raw.prices', '20260103.csv', '2026-12-26 08:11:14.926673', '2026-01-03 00:00:00', '20261226T081114-dceeecb7', 'fad4c50222cfdcefa03d645e251a642d18d025fa52380fffcb3dc79a1a13defd', '70:1798272674893561336:1798272674893561336', 70, 0, 3);
INSERT INTO etl.runs VALUES ('20261226T081113-1ad26133', 'raw.orders', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.469074', '2026-12-26 08:11:13.636297', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-bc76383c', 'raw.prices', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:13.649486', '2026-12-26 08:11:13.668004', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-e160992b', 'raw.customers', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.676476', '2026-12-26 08:11:13.689372', '2020-01-01 00:00:00', '2026-12-26 08:11:13.678092', 0, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-59ebfa81', 'raw.names', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.69824', '2026-12-26 08:11:13.705186', NULL, '2026-12-26 08:11:13.699533', 0, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-05671087', 'landed.events', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.709788', '2026-12-26 08:11:13.713391', NULL, '2026-01-01 10:10:00', 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-136e4b7c', 'clean.orders', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.718222', '2026-12-26 08:11:13.760665', NULL, '2026-12-26 08:11:13.48989', NULL, NULL, 3, 2, 0, 0, 0, 0, 0, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-f4d66a83', 'shouted', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.767226', '2026-12-26 08:11:13.793846', NULL, '2026-12-26 08:11:13.48989', NULL, NULL, 3, 3, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-ce363a93', 'clean.prices', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:13.799412', '2026-12-26 08:11:13.820631', NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-da51144f', 'clean.customers', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.826809', '2026-12-26 08:11:13.848573', NULL, '2026-12-26 08:11:13.680757', NULL, NULL, 3, 3, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-9c06c309', 'landed.names', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.85532', '2026-12-26 08:11:13.872711', NULL, '2026-12-26 08:11:13.701055', NULL, NULL, 3, 2, 1, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-97551a27', 'clean.events', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.876223', '2026-12-26 08:11:13.893481', NULL, '2026-01-01 10:10:00', NULL, NULL, 2, 1, 0, 0, 0, 0, 0, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081113-01c7c9ed', 'raw.orders', 'incremental', 'SUCCESS', '2026-12-26 08:11:13.924855', '2026-12-26 08:11:14.038087', '2026-01-03 00:00:00', '2026-01-03 00:00:00', 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-a4725614', 'raw.prices', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.045854', '2026-12-26 08:11:14.050459', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-157f0f30', 'raw.customers', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.055877', '2026-12-26 08:11:14.073468', '2026-12-26 08:01:13.678092', '2026-12-26 08:11:14.061559', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-c22e3f1f', 'raw.names', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.082713', '2026-12-26 08:11:14.094686', '2026-12-26 08:06:13.699533', '2026-12-26 08:11:14.087989', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-2da91466', 'landed.events', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.097552', '2026-12-26 08:11:14.101985', '2026-01-01 10:10:00', '2026-01-01 10:10:00', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-d554d534', 'clean.orders', 'incremental', 'SUCCESS', '2026-12-26 08:11:14.103672', '2026-12-26 08:11:14.139173', '2026-12-26 08:11:13.48989', '2026-12-26 08:11:13.929403', NULL, NULL, 2, 1, 0, 1, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-0923ed7e', 'shouted', 'incremental', 'SUCCESS', '2026-12-26 08:11:14.145066', '2026-12-26 08:11:14.188917', '2026-12-26 08:11:13.48989', '2026-12-26 08:11:13.929403', NULL, NULL, 2, 1, 0, 0, 1, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-04ac0138', 'clean.prices', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.195873', '2026-12-26 08:11:14.197651', NULL, NULL, NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-b44d48d6', 'clean.customers', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.199437', '2026-12-26 08:11:14.201216', '2026-12-26 08:11:13.680757', '2026-12-26 08:11:13.680757', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-2713e66f', 'landed.names', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.207043', '2026-12-26 08:11:14.213012', '2026-12-26 08:11:13.701055', '2026-12-26 08:11:13.701055', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-54b04755', 'clean.events', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.215229', '2026-12-26 08:11:14.22019', '2026-01-01 10:10:00', '2026-01-01 10:10:00', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-d9d7a5f4', 'raw.orders', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.252045', '2026-12-26 08:11:14.263398', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-d8e61831', 'raw.prices', 'incremental', 'SUCCESS', '2026-12-26 08:11:14.269114', '2026-12-26 08:11:14.338432', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-734cd175', 'raw.customers', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.352413', '2026-12-26 08:11:14.380535', '2026-12-26 08:01:14.061559', '2026-12-26 08:11:14.357824', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-3069aeb7', 'raw.names', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.390986', '2026-12-26 08:11:14.415776', '2026-12-26 08:06:14.087989', '2026-12-26 08:11:14.398343', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-a248c0b6', 'landed.events', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.422788', '2026-12-26 08:11:14.428366', '2026-01-01 10:10:00', '2026-01-01 10:10:00', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-06aae784', 'clean.orders', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.437991', '2026-12-26 08:11:14.445473', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-7903283e', 'shouted', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.454049', '2026-12-26 08:11:14.462831', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-4d272ba7', 'clean.prices', 'incremental', 'SUCCESS', '2026-12-26 08:11:14.464723', '2026-12-26 08:11:14.511407', NULL, '2026-12-26 08:11:14.275478', NULL, NULL, 4, 4, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-c1315096', 'clean.customers', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.532699', '2026-12-26 08:11:14.537946', '2026-12-26 08:11:13.680757', '2026-12-26 08:11:13.680757', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-e72f4976', 'landed.names', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.544733', '2026-12-26 08:11:14.546563', '2026-12-26 08:11:13.701055', '2026-12-26 08:11:13.701055', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-3eee2304', 'clean.events', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.558557', '2026-12-26 08:11:14.5674', '2026-01-01 10:10:00', '2026-01-01 10:10:00', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-ff920b45', 'raw.orders', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.591671', '2026-12-26 08:11:14.603895', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-9d3ce372', 'raw.prices', 'incremental', 'SUCCESS', '2026-12-26 08:11:14.614654', '2026-12-26 08:11:14.695293', '2026-01-02 00:00:00', '2026-01-02 00:00:00', 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-b7cef7a5', 'raw.customers', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.705056', '2026-12-26 08:11:14.721127', '2026-12-26 08:01:14.357824', '2026-12-26 08:11:14.709982', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-928a9df2', 'raw.names', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.73135', '2026-12-26 08:11:14.742013', '2026-12-26 08:06:14.398343', '2026-12-26 08:11:14.738505', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-4e049fb9', 'landed.events', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.74984', '2026-12-26 08:11:14.756139', '2026-01-01 10:10:00', '2026-01-01 10:10:00', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-4639c4d8', 'clean.orders', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.763805', '2026-12-26 08:11:14.769564', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-693b05ac', 'shouted', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.77558', '2026-12-26 08:11:14.806501', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-c646935f', 'clean.prices', 'incremental', 'SUCCESS', '2026-12-26 08:11:14.813599', '2026-12-26 08:11:14.847958', '2026-12-26 08:11:14.275478', '2026-12-26 08:11:14.622611', NULL, NULL, 1, 0, 0, 0, 0, 1, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-396dc3b2', 'clean.customers', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.865896', '2026-12-26 08:11:14.870467', '2026-12-26 08:11:13.680757', '2026-12-26 08:11:13.680757', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-315860b1', 'landed.names', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.876234', '2026-12-26 08:11:14.879114', '2026-12-26 08:11:13.701055', '2026-12-26 08:11:13.701055', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-f95f052a', 'clean.events', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:14.882215', '2026-12-26 08:11:14.887566', '2026-01-01 10:10:00', '2026-01-01 10:10:00', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-e4e95e1b', 'raw.orders', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:14.907101', '2026-12-26 08:11:14.911023', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081114-dceeecb7', 'raw.prices', 'incremental', 'SUCCESS', '2026-12-26 08:11:14.918265', '2026-12-26 08:11:14.9986', '2026-01-03 00:00:00', '2026-01-03 00:00:00', 1, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-ac238bd5', 'raw.customers', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.011396', '2026-12-26 08:11:15.029402', '2026-12-26 08:01:14.709982', '2026-12-26 08:11:15.014408', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-e874627f', 'raw.names', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.036753', '2026-12-26 08:11:15.055499', '2026-12-26 08:06:14.738505', '2026-12-26 08:11:15.043109', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-70c75201', 'landed.events', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.063996', '2026-12-26 08:11:15.067033', '2026-01-01 10:10:00', '2026-01-01 10:10:00', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-f5ae8f5e', 'clean.orders', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.069053', '2026-12-26 08:11:15.079043', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-bea04530', 'shouted', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.084168', '2026-12-26 08:11:15.115052', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-b1ed01f2', 'clean.prices', 'incremental', 'SUCCESS', '2026-12-26 08:11:15.123644', '2026-12-26 08:11:15.166659', '2026-12-26 08:11:14.622611', '2026-12-26 08:11:14.926673', NULL, NULL, 4, 0, 1, 1, 1, 0, 0, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-7e2c1c7b', 'clean.customers', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.171432', '2026-12-26 08:11:15.173058', '2026-12-26 08:11:13.680757', '2026-12-26 08:11:13.680757', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-0db8d3e4', 'landed.names', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.174785', '2026-12-26 08:11:15.176365', '2026-12-26 08:11:13.701055', '2026-12-26 08:11:13.701055', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-a2b8f5b0', 'clean.events', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.179361', '2026-12-26 08:11:15.187268', '2026-01-01 10:10:00', '2026-01-01 10:10:00', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-dc576e7d', 'raw.customers', 'reconcile', 'SUCCESS', '2026-12-26 08:11:15.251995', '2026-12-26 08:11:15.284353', NULL, NULL, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-62be16e0', 'raw.orders', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.321887', '2026-12-26 08:11:15.331954', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-56dcf0cb', 'raw.prices', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.344442', '2026-12-26 08:11:15.350113', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-4f8e0847', 'raw.customers', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.355201', '2026-12-26 08:11:15.381952', '2026-12-26 08:01:15.014408', '2026-12-26 08:11:15.357123', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-f26e2896', 'raw.names', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.390245', '2026-12-26 08:11:15.414647', '2026-12-26 08:06:15.043109', '2026-12-26 08:11:15.397094', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-70bd6226', 'landed.events', 'incremental', 'NO_NEW_DATA', '2026-12-26 08:11:15.431032', '2026-12-26 08:11:15.436177', '2026-01-01 10:10:00', '2026-01-01 10:10:00', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-11f549af', 'clean.orders', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.44854', '2026-12-26 08:11:15.457559', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-d33fe8c8', 'shouted', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.474681', '2026-12-26 08:11:15.729439', '2026-12-26 08:11:13.929403', '2026-12-26 08:11:13.929403', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-443e651b', 'clean.prices', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.735057', '2026-12-26 08:11:15.741027', '2026-12-26 08:11:14.926673', '2026-12-26 08:11:14.926673', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-46d26969', 'clean.customers', 'incremental', 'SUCCESS', '2026-12-26 08:11:15.746399', '2026-12-26 08:11:15.788046', '2026-12-26 08:11:13.680757', '2026-12-26 08:11:15.256464', NULL, NULL, 1, 0, 0, 1, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-2e8e7ad8', 'landed.names', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.795671', '2026-12-26 08:11:15.804774', '2026-12-26 08:11:13.701055', '2026-12-26 08:11:13.701055', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20261226T081115-98ae821e', 'clean.events', 'incremental', 'NO_DATA_TO_MERGE', '2026-12-26 08:11:15.815709', '2026-12-26 08:11:15.819733', '2026-01-01 10:10:00', '2026-01-01 10:10:00', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO landed.customers VALUES (1, 'Zoë', 10.00, '2026-01-01 00:00:00');
INSERT INTO landed.customers VALUES (2, 'Bob', 20.50, '2026-01-02 00:00:00');
INSERT INTO landed.events VALUES ('1', '1', '2026-01-01 09:00:00', '2026-01-01 09:10:00');
INSERT INTO landed.events VALUES ('2', 'high', '2026-01-01 10:00:00', '2026-01-01 10:10:00');
INSERT INTO landed.names VALUES (1, 'Zoë', 'kept', '2026-12-26 08:11:13.70113', '2026-12-26 08:11:13.701055', 'ec9329bb283af9bf8cde2c444c957823bc62d9e0b2eb07aff7c168070e1ed437', '2026-12-26 08:11:13.859362', '2026-12-26 08:11:13.859362');
INSERT INTO landed.names VALUES (2, 'Bob', NULL, '2026-12-26 08:11:13.70113', '2026-12-26 08:11:13.701055', '739d7bca62cf5f5db8ad35e3fa43a784e1caafc1de5411b476790e0fdd17c390', '2026-12-26 08:11:13.859362', '2026-12-26 08:11:13.859362');
INSERT INTO landed.names VALUES (3, 'Ann', NULL, '2026-12-26 08:11:13.70113', '2026-12-26 08:11:13.701055', '210d332b23d357bc59d79a60cc119bff19bcc98457c5227f9ec40c16fda40f3f', '2026-12-26 08:11:13.859362', '2026-12-26 08:11:13.859362');
INSERT INTO landed.names VALUES (9, 'Old', 'kept', NULL, NULL, '12e25694bd48d1a8572f7c2824e76c8ecbc1b527434fd466eb820915c7a4f29b', '2026-12-26 08:11:13.859362', '2026-12-26 08:11:13.859362');
INSERT INTO public.shouted VALUES (1, 'ZOë', '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '451d11f6c87e9fe88f4fca3fc51454d324861ceaa152f01d18ca15b5f9de52cb', '2026-12-26 08:11:13.775356', '2026-12-26 08:11:13.775356');
INSERT INTO public.shouted VALUES (3, '?', '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '76ee198477ba8cefcee6712cd1946c58997e6ffc9e72e2817164f9918790869b', '2026-12-26 08:11:13.775356', '2026-12-26 08:11:13.775356');
INSERT INTO public.shouted VALUES (2, 'BOB', '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', '9e2f0658ceb726215a7212f25b080613f63b01a7e5fafa4004d20b1aedb4e2cc', '2026-12-26 08:11:13.775356', '2026-12-26 08:11:13.775356');
INSERT INTO public.shouted VALUES (5, 'EVE', '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', '0f3e0742f6dfc0f8b1debc4f09efb18ba827936e737d14e5d542fba60649fb65', '2026-12-26 08:11:14.159461', '2026-12-26 08:11:14.159461');
INSERT INTO raw.customers VALUES ('Zoë', 10.00, 1, '2026-01-01 00:00:00', NULL, '2026-12-26 08:11:13.680843', '2026-12-26 08:11:13.680757', '20261226T081113-e160992b', NULL, 1);
INSERT INTO raw.customers VALUES ('Bob', 20.50, 2, '2026-01-02 00:00:00', NULL, '2026-12-26 08:11:13.680843', '2026-12-26 08:11:13.680757', '20261226T081113-e160992b', NULL, 2);
INSERT INTO raw.customers VALUES ('Ann', NULL, 3, '2026-01-03 00:00:00', NULL, '2026-12-26 08:11:13.680843', '2026-12-26 08:11:13.680757', '20261226T081113-e160992b', NULL, 3);
INSERT INTO raw.customers VALUES (NULL, NULL, 3, NULL, true, '2026-12-26 08:11:15.258547', '2026-12-26 08:11:15.256464', '20261226T081115-dc576e7d', NULL, 1);
INSERT INTO raw.names VALUES (1, 'Zoë', '2026-01-01 00:00:00', '2026-12-26 08:11:13.70113', '2026-12-26 08:11:13.701055', '20261226T081113-59ebfa81', NULL, 1);
INSERT INTO raw.names VALUES (2, 'Bob', '2026-01-02 00:00:00', '2026-12-26 08:11:13.70113', '2026-12-26 08:11:13.701055', '20261226T081113-59ebfa81', NULL, 2);
INSERT INTO raw.names VALUES (3, 'Ann', '2026-01-03 00:00:00', '2026-12-26 08:11:13.70113', '2026-12-26 08:11:13.701055', '20261226T081113-59ebfa81', NULL, 3);
INSERT INTO raw.orders VALUES ('1', 'Zoë', '1,50', '01.01.2026', 'a', NULL, '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '20261226T081113-1ad26133', '20260101.csv', 1);
INSERT INTO raw.orders VALUES ('2', 'Bob', '2', '01.01.2026', '-', NULL, '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '20261226T081113-1ad26133', '20260101.csv', 2);
INSERT INTO raw.orders VALUES ('3', '?', 'n/a', '01.01.2026', NULL, NULL, '2026-01-01 00:00:00', '2026-12-26 08:11:13.48989', '20261226T081113-1ad26133', '20260101.csv', 3);
INSERT INTO raw.orders VALUES ('2', 'Bob', NULL, '03.01.2026', NULL, 'D', '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', '20261226T081113-01c7c9ed', '20260103.csv', 1);
INSERT INTO raw.orders VALUES ('5', 'Eve', '1.234,5', '03.01.2026', NULL, NULL, '2026-01-03 00:00:00', '2026-12-26 08:11:13.929403', '20261226T081113-01c7c9ed', '20260103.csv', 2);
INSERT INTO raw.orders__rejects VALUES ('20260101.csv', 6, '4;too;short', 'has 3 fields where the header has 6', '20261226T081113-1ad26133', '2026-12-26 08:11:13.48989');
INSERT INTO raw.prices VALUES ('2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '20261226T081114-d8e61831', '20260101.jsonl', 1, '1', '1.25', 'true', '2026-01-01T09:00+09:00');
INSERT INTO raw.prices VALUES ('2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '20261226T081114-d8e61831', '20260101.jsonl', 2, '2', '2.25', 'true', '2026-01-01T09:00+09:00');
INSERT INTO raw.prices VALUES ('2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '20261226T081114-d8e61831', '20260101.jsonl', 3, '3', '3.25', 'true', '2026-01-01T09:00+09:00');
INSERT INTO raw.prices VALUES ('2026-01-01 00:00:00', '2026-12-26 08:11:14.275478', '20261226T081114-d8e61831', '20260101.jsonl', 4, '4', '4.25', 'true', '2026-01-01T09:00+09:00');
INSERT INTO raw.prices VALUES ('2026-01-02 00:00:00', '2026-12-26 08:11:14.622611', '20261226T081114-9d3ce372', '20260102.jsonl', 1, '1', '0', 'false', NULL);
INSERT INTO raw.prices VALUES ('2026-01-03 00:00:00', '2026-12-26 08:11:14.926673', '20261226T081114-dceeecb7', '20260103.csv', 1, '1', '1.25', 'yes', '2026-01-01T00:00Z');
INSERT INTO raw.prices VALUES ('2026-01-03 00:00:00', '2026-12-26 08:11:14.926673', '20261226T081114-dceeecb7', '20260103.csv', 2, '2', 'dear', 'no', NULL);
INSERT INTO raw.prices VALUES ('2026-01-03 00:00:00', '2026-12-26 08:11:14.926673', '20261226T081114-dceeecb7', '20260103.csv', 3, '3', '3.5', 'no', NULL);
CREATE INDEX customers__deleted__key ON clean.customers__deleted USING btree (id);
CREATE UNIQUE INDEX customers__key ON clean.customers USING btree (id);
CREATE UNIQUE INDEX events__key ON clean.events USING btree (id);
CREATE INDEX orders__deleted__key ON clean.orders__deleted USING btree (id);
CREATE UNIQUE INDEX orders__key ON clean.orders USING btree (id);
CREATE UNIQUE INDEX prices__key ON clean.prices USING btree (id);
CREATE UNIQUE INDEX job_state__key ON etl.job_state USING btree (table_name);
CREATE INDEX loaded_files__key ON etl.loaded_files USING btree (table_name, loaded_at);
CREATE UNIQUE INDEX locks__key ON etl.locks USING btree (table_name);
CREATE UNIQUE INDEX names__key ON landed.names USING btree (id);
CREATE UNIQUE INDEX shouted__key ON public.shouted USING btree (id);
CREATE INDEX customers__key ON raw.customers USING btree (id);
CREATE INDEX customers__watermark ON raw.customers USING btree (audit__update_timestamp);
CREATE INDEX names__key ON raw.names USING btree (id);
CREATE INDEX names__watermark ON raw.names USING btree (audit__update_timestamp);
CREATE INDEX orders__watermark ON raw.orders USING btree (audit__update_timestamp);
CREATE INDEX prices__watermark ON raw.prices USING btree (audit__update_timestamp);
