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
CREATE SCHEMA bronze;
CREATE SCHEMA etl;
CREATE SCHEMA silver;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE bronze.clicks (
    id text,
    page text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.clicks__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
);
CREATE TABLE bronze.customers (
    id bigint,
    name text,
    country text,
    updated_at timestamp without time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.payments (
    id bigint,
    amount numeric(9,2),
    memo text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint,
    currency text
);
CREATE TABLE bronze.prices (
    id text,
    price text,
    sold text,
    since text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.prices__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
);
CREATE TABLE bronze.products (
    id bigint,
    name text,
    weight numeric(6,3),
    audit__deleted boolean,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.products__checksums (
    audit__update_timestamp timestamp without time zone,
    audit__row_number bigint,
    audit__slot integer,
    audit__checksum bigint
);
CREATE TABLE bronze.shop_orders (
    id text,
    customer text,
    amount text,
    day text,
    op text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.shop_orders__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
);
CREATE TABLE bronze.stock (
    id text,
    shelf text,
    quantity text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.stock__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
);
CREATE TABLE bronze.suppliers (
    id text,
    name text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.suppliers__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
);
CREATE TABLE bronze.teams (
    id text,
    name text,
    budget text,
    load text,
    since text,
    members text,
    audit__numbers text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.teams__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
);
CREATE TABLE bronze.tickets (
    id text,
    revision text,
    subject text,
    owner text,
    audit__numbers text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.tickets__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
);
CREATE TABLE bronze.web_orders (
    id text,
    customer text,
    amount text,
    day text,
    op text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__batch_id text,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE bronze.web_orders__rejects (
    audit__source_file text,
    audit__line bigint,
    audit__text text,
    audit__reason text,
    audit__batch_id text,
    audit__update_timestamp timestamp without time zone,
    audit__closed_at timestamp without time zone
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
    loaded_rows bigint,
    first_line bigint,
    reading text,
    moved_to text,
    snapshot_name text,
    revises text,
    withdrawn_at timestamp without time zone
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
CREATE TABLE silver.clicks (
    id bigint,
    page text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.clicks__rejects (
    id text,
    page text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.customers (
    id bigint,
    name text,
    country text,
    updated_at timestamp without time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.customers__rejects (
    id bigint,
    name text,
    country text,
    updated_at timestamp without time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.orders (
    id bigint,
    customer text,
    amount numeric(9,2),
    day date,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.orders__changes (
    id bigint,
    customer text,
    amount numeric(9,2),
    day date,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__operation text,
    audit__batch_id text,
    audit__changed_at timestamp without time zone,
    idempotency_key text
);
CREATE TABLE silver.orders__deleted (
    id bigint,
    day date,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text
);
CREATE TABLE silver.orders__history (
    id bigint,
    customer text,
    amount numeric(9,2),
    day date,
    audit__valid_from date,
    audit__valid_to date,
    audit__is_current boolean,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE silver.orders__rejects (
    id text,
    customer text,
    amount text,
    day text,
    op text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__bronze text,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.orders__superseded (
    id bigint,
    customer text,
    amount numeric(9,2),
    day date,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__is_delete integer,
    audit__inferred integer
);
CREATE TABLE silver.payments (
    id bigint,
    amount numeric(9,2),
    memo text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone,
    currency text
);
CREATE TABLE silver.payments__rejects (
    id bigint,
    amount numeric(9,2),
    memo text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text,
    currency text
);
CREATE TABLE silver.prices (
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
CREATE TABLE silver.prices__history (
    id integer,
    price double precision,
    sold boolean,
    since timestamp with time zone,
    audit__valid_from timestamp without time zone,
    audit__valid_to timestamp without time zone,
    audit__is_current boolean,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint
);
CREATE TABLE silver.prices__rejects (
    id text,
    price text,
    sold text,
    since text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.prices__superseded (
    id integer,
    price double precision,
    sold boolean,
    since timestamp with time zone,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__is_delete integer,
    audit__inferred integer
);
CREATE TABLE silver.products (
    id bigint,
    name text,
    weight numeric(6,3),
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.products__deleted (
    id bigint,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text
);
CREATE TABLE silver.products__rejects (
    id bigint,
    name text,
    weight numeric(6,3),
    audit__deleted boolean,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.stock (
    id integer,
    shelf text,
    quantity integer,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.stock__rejects (
    id text,
    shelf text,
    quantity text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.suppliers (
    id integer,
    name text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.suppliers__rejects (
    id text,
    name text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.teams (
    id integer,
    name text,
    budget numeric(9,2),
    load double precision,
    since timestamp with time zone,
    members text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.teams__rejects (
    id text,
    name text,
    budget text,
    load text,
    since text,
    members text,
    audit__numbers text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
CREATE TABLE silver.tickets (
    id bigint,
    revision integer,
    subject text,
    owner text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__row_hash text,
    audit__created_at timestamp without time zone,
    audit__changed_at timestamp without time zone
);
CREATE TABLE silver.tickets__rejects (
    id text,
    revision text,
    subject text,
    owner text,
    audit__numbers text,
    audit__ingest_timestamp timestamp without time zone,
    audit__update_timestamp timestamp without time zone,
    audit__source_file text,
    audit__row_number bigint,
    audit__column text,
    audit__value text,
    audit__reason text,
    audit__reject_id text,
    audit__outranked integer,
    audit__batch_id text,
    audit__rejected_at timestamp without time zone,
    audit__closed_at timestamp without time zone,
    audit__closed_by text
);
INSERT INTO bronze.clicks VALUES ('1', 'home', '2026-01-01 00:00:00', '2027-01-01 06:51:32.767012', '20270101T065132-6fe50944', 'log.csv', 1);
INSERT INTO bronze.clicks VALUES ('2', 'cart', '2026-01-01 00:00:00', '2027-01-01 06:51:32.767012', '20270101T065132-6fe50944', 'log.csv', 2);
INSERT INTO bronze.clicks VALUES ('3', 'pay', '2026-01-04 00:00:00', '2027-01-01 06:51:33.478828', '20270101T065133-50918269', 'log.csv', 3);
INSERT INTO bronze.customers VALUES (1, 'Zoë', 'DE', '2026-01-01 00:00:00', '2027-01-01 06:51:32.909472', '2027-01-01 06:51:32.909536', '20270101T065132-b4de3ad9', NULL, 1);
INSERT INTO bronze.customers VALUES (2, 'Bob', 'DE', '2026-01-02 00:00:00', '2027-01-01 06:51:32.909472', '2027-01-01 06:51:32.909536', '20270101T065132-b4de3ad9', NULL, 2);
INSERT INTO bronze.payments VALUES (1, 10.00, 'first', '2027-01-01 06:51:32.932462', '2027-01-01 06:51:32.932484', '20270101T065132-84c0a551', NULL, 1, NULL);
INSERT INTO bronze.payments VALUES (2, 20.50, NULL, '2027-01-01 06:51:32.932462', '2027-01-01 06:51:32.932484', '20270101T065132-84c0a551', NULL, 2, NULL);
INSERT INTO bronze.payments VALUES (3, 30.00, NULL, '2027-01-01 06:51:33.600728', '2027-01-01 06:51:33.600805', '20270101T065133-dff70c4e', NULL, 1, 'CHF');
INSERT INTO bronze.prices VALUES ('1', '1.25', 'true', '2026-01-01T09:00+09:00', '2026-01-01 00:00:00', '2027-01-01 06:51:32.716603', '20270101T065132-51ee7a23', '20260101.jsonl', 1);
INSERT INTO bronze.prices VALUES ('2', '2.25', 'true', '2026-01-01T09:00+09:00', '2026-01-01 00:00:00', '2027-01-01 06:51:32.716603', '20270101T065132-51ee7a23', '20260101.jsonl', 2);
INSERT INTO bronze.prices VALUES ('3', '3.25', 'true', '2026-01-01T09:00+09:00', '2026-01-01 00:00:00', '2027-01-01 06:51:32.716603', '20270101T065132-51ee7a23', '20260101.jsonl', 3);
INSERT INTO bronze.prices VALUES ('1', '1.25', 'yes', '2026-01-01T00:00Z', '2026-01-03 00:00:00', '2027-01-01 06:51:33.442917', '20270101T065133-47185222', '20260103.csv', 1);
INSERT INTO bronze.prices VALUES ('2', '2.5', 'no', NULL, '2026-01-03 00:00:00', '2027-01-01 06:51:33.442917', '20270101T065133-47185222', '20260103.csv', 2);
INSERT INTO bronze.products VALUES (1, 'Sencha', 0.100, NULL, '2027-01-01 06:51:32.943408', '2027-01-01 06:51:32.943423', '20270101T065132-362aecf0', NULL, 1);
INSERT INTO bronze.products VALUES (2, 'Assam', 0.250, NULL, '2027-01-01 06:51:32.943408', '2027-01-01 06:51:32.943423', '20270101T065132-362aecf0', NULL, 2);
INSERT INTO bronze.products VALUES (3, 'Maté', NULL, NULL, '2027-01-01 06:51:32.943408', '2027-01-01 06:51:32.943423', '20270101T065132-362aecf0', NULL, 3);
INSERT INTO bronze.products VALUES (4, 'Oolong', 1.000, NULL, '2027-01-01 06:51:32.943408', '2027-01-01 06:51:32.943423', '20270101T065132-362aecf0', NULL, 4);
INSERT INTO bronze.products VALUES (2, 'Assam', 0.500, NULL, '2027-01-01 06:51:33.610211', '2027-01-01 06:51:33.610199', '20270101T065133-89b9a95f', NULL, 1);
INSERT INTO bronze.products VALUES (4, NULL, NULL, true, '2027-01-01 06:51:33.610211', '2027-01-01 06:51:33.610199', '20270101T065133-89b9a95f', NULL, 1);
INSERT INTO bronze.products__checksums VALUES ('2027-01-01 06:51:33.610199', 1, 5315, -1253421445663093165);
INSERT INTO bronze.products__checksums VALUES ('2027-01-01 06:51:32.943423', 1, 59937, 473072635196745164);
INSERT INTO bronze.products__checksums VALUES ('2027-01-01 06:51:32.943423', 3, 42044, 4365006492572741908);
INSERT INTO bronze.shop_orders VALUES ('11', 'Zoë', '1.50', '2026-01-01', NULL, '2026-01-01 00:00:00', '2027-01-01 06:51:32.669144', '20270101T065132-dde4436d', '20260101.csv', 1);
INSERT INTO bronze.shop_orders VALUES ('12', 'François', '2', '2026-01-01', NULL, '2026-01-01 00:00:00', '2027-01-01 06:51:32.669144', '20270101T065132-dde4436d', '20260101.csv', 2);
INSERT INTO bronze.stock VALUES ('1', 'A', '5', '2026-01-01 00:00:00', '2027-01-01 06:51:32.806199', '20270101T065132-38ba3ed0', '20260101.csv', 1);
INSERT INTO bronze.stock VALUES ('2', 'B', '7', '2026-01-01 00:00:00', '2027-01-01 06:51:32.806199', '20270101T065132-38ba3ed0', '20260101.csv', 2);
INSERT INTO bronze.stock VALUES ('3', 'C', '5000', '2026-01-01 00:00:00', '2027-01-01 06:51:32.806199', '20270101T065132-38ba3ed0', '20260101.csv', 3);
INSERT INTO bronze.stock VALUES ('1', 'A', '-1', '2026-01-02 00:00:00', '2027-01-01 06:51:33.52735', '20270101T065133-4dc63e54', '20260102.csv', 1);
INSERT INTO bronze.stock VALUES ('2', 'B', '-2', '2026-01-02 00:00:00', '2027-01-01 06:51:33.52735', '20270101T065133-4dc63e54', '20260102.csv', 2);
INSERT INTO bronze.stock VALUES ('4', NULL, '1', '2026-01-02 00:00:00', '2027-01-01 06:51:33.52735', '20270101T065133-4dc63e54', '20260102.csv', 3);
INSERT INTO bronze.stock VALUES ('5', 'E', '9', '2026-01-02 00:00:00', '2027-01-01 06:51:33.52735', '20270101T065133-4dc63e54', '20260102.csv', 4);
INSERT INTO bronze.suppliers VALUES ('1', '''Acme''', '2026-01-01 00:00:00', '2027-01-01 06:51:32.851008', '20270101T065132-40bcb5a7', '20260101.csv', 1);
INSERT INTO bronze.suppliers VALUES ('2', 'Bolt', '2026-01-01 00:00:00', '2027-01-01 06:51:32.851008', '20270101T065132-40bcb5a7', '20260101.csv', 2);
INSERT INTO bronze.teams VALUES ('1', 'Zürich', '10.50', '0.1', '2026-01-01 00:00:00+00', '["Zoë"]', ',budget,load,', '2027-01-01 06:51:33.011661', '2027-01-01 06:51:33.013647', '20270101T065133-fb0573d7', 'helpdesk:teams', 1);
INSERT INTO bronze.teams VALUES ('2', 'The "B" team', '7', '1e-07', '2026-01-02 00:00:00+00', NULL, ',', '2027-01-01 06:51:33.011661', '2027-01-01 06:51:33.013647', '20270101T065133-fb0573d7', 'helpdesk:teams', 2);
INSERT INTO bronze.teams VALUES ('3', 'Night', '0', NULL, '2026-01-03 00:00:00+00', '{"lead":"Max","size":2}', ',', '2027-01-01 06:51:33.011661', '2027-01-01 06:51:33.013647', '20270101T065133-fb0573d7', 'helpdesk:teams', 3);
INSERT INTO bronze.tickets VALUES ('1', '1', 'Späte Lieferung', 'nobody', ',', '2027-01-01 06:51:32.956438', '2027-01-01 06:51:32.958522', '20270101T065132-d9b05358', 'helpdesk:tickets', 1);
INSERT INTO bronze.tickets VALUES ('2', '2', NULL, 'Ann', ',', '2027-01-01 06:51:32.956438', '2027-01-01 06:51:32.958522', '20270101T065132-d9b05358', 'helpdesk:tickets', 2);
INSERT INTO bronze.tickets VALUES ('3', '3', 'Refund', 'nobody', ',', '2027-01-01 06:51:33.627851', '2027-01-01 06:51:33.629285', '20270101T065133-4ec3f317', 'helpdesk:changed_tickets', 1);
INSERT INTO bronze.web_orders VALUES ('1', 'Ann', '10', '2026-01-01', NULL, '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '20270101T065132-c8611d6e', '20260101.csv', 1);
INSERT INTO bronze.web_orders VALUES ('2', 'Bob', '20', '2026-01-01', NULL, '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '20270101T065132-c8611d6e', '20260101.csv', 2);
INSERT INTO bronze.web_orders VALUES ('3', 'Cy', 'n/a', '2026-01-01', NULL, '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '20270101T065132-c8611d6e', '20260101.csv', 3);
INSERT INTO bronze.web_orders VALUES ('2', 'Bob', '21', '2026-01-02', NULL, '2026-01-02 00:00:00', '2027-01-01 06:51:33.362929', '20270101T065133-8af913c7', '20260102.csv', 2);
INSERT INTO bronze.web_orders VALUES ('1', 'Ann', '10', '2026-01-04', NULL, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20270101T065133-8af913c7', '20260104.csv', 1);
INSERT INTO bronze.web_orders VALUES ('2', NULL, NULL, '2026-01-04', 'D', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20270101T065133-8af913c7', '20260104.csv', 2);
INSERT INTO bronze.web_orders VALUES ('5', 'Eve', '-5', '2026-01-04', NULL, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20270101T065133-8af913c7', '20260104.csv', 3);
INSERT INTO bronze.web_orders VALUES ('6', 'Max', '5000', '2026-01-04', NULL, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20270101T065133-8af913c7', '20260104.csv', 4);
INSERT INTO bronze.web_orders VALUES ('8', 'Kim', 'x', '2026-01-04', NULL, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20270101T065133-8af913c7', '20260104.csv', 5);
INSERT INTO bronze.web_orders VALUES ('11', 'Zoë', '3', '2026-01-04', NULL, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20270101T065133-8af913c7', '20260104.csv', 6);
INSERT INTO bronze.web_orders__rejects VALUES ('20260101.csv', 5, '4,short', 'has 2 fields where the header has 5', '20270101T065132-c8611d6e', '2027-01-01 06:51:32.586056', '2027-01-01 06:51:33.295783');
INSERT INTO bronze.web_orders__rejects VALUES ('20260104.csv', 6, '7,short', 'has 2 fields where the header has 5', '20270101T065133-8af913c7', '2027-01-01 06:51:33.362929', NULL);
INSERT INTO etl.format_version VALUES (2);
INSERT INTO etl.job_state VALUES ('bronze.shop_orders', 'IDLE', '2027-01-01 06:51:32.669144', 2, NULL, NULL, '20270101T065133-49d13134', '20270101T065132-dde4436d', 2, '2027-01-01 06:51:33.344697', '2027-01-01 06:51:33.350569', '2027-01-01 06:51:32.669144', NULL, '{"spellings": {}, "entries": 1, "markers": false, "awaited": [], "open_rejects": 0, "counts": {"": {"rows": 2, "removals": 70686571757568}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.358848');
INSERT INTO etl.job_state VALUES ('bronze.prices', 'IDLE', '2027-01-01 06:51:33.442917', 5, NULL, NULL, '20270101T065133-47185222', '20270101T065133-47185222', 2, '2027-01-01 06:51:33.439522', '2027-01-01 06:51:33.472374', '2027-01-01 06:51:33.442917', NULL, '{"spellings": {}, "entries": 2, "markers": false, "awaited": [], "open_rejects": 0, "counts": {"": {"rows": 5, "removals": 70755291234304}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.473014');
INSERT INTO etl.job_state VALUES ('bronze.web_orders', 'IDLE', '2027-01-01 06:51:33.362929', 10, NULL, NULL, '20270101T065134-6bfbf212', '20270101T065133-8af913c7', 4, '2027-01-01 06:51:34.054745', '2027-01-01 06:51:34.125253', '2027-01-01 06:51:33.362929', NULL, '{"spellings": {}, "entries": 3, "markers": false, "awaited": [], "open_rejects": 1, "counts": {"": {"rows": 10, "removals": 70617852280833}}, "last_run": {"rejected_rows": 1}, "purged_until": "2027-01-01T06:51:33.362929Z"}', 'loader', '2027-01-01 06:51:34.127259');
INSERT INTO etl.job_state VALUES ('bronze.clicks', 'IDLE', '2027-01-01 06:51:33.478828', 3, NULL, NULL, '20270101T065133-50918269', '20270101T065133-50918269', 2, '2027-01-01 06:51:33.475278', '2027-01-01 06:51:33.515908', '2027-01-01 06:51:33.478828', NULL, '{"spellings": {}, "entries": 2, "markers": false, "awaited": [], "open_rejects": 0, "counts": {"": {"rows": 3, "removals": 70824010711040}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.516614');
INSERT INTO etl.job_state VALUES ('bronze.suppliers', 'IDLE', '2027-01-01 06:51:32.851008', 2, NULL, NULL, '20270101T065133-ea79b0a8', '20270101T065132-40bcb5a7', 2, '2027-01-01 06:51:33.344829', '2027-01-01 06:51:33.356359', '2027-01-01 06:51:32.851008', NULL, '{"spellings": {}, "entries": 1, "markers": false, "awaited": [], "open_rejects": 0, "counts": {"": {"rows": 2, "removals": 70961449664512}}, "last_run": {"warnings": ["`quote` changed after these files were read: 20260101.csv. A backfill of their capture times reads again those that are still in the folder. To keep the rows as they are, run with `confirm: true`."]}}', 'loader', '2027-01-01 06:51:33.358864');
INSERT INTO etl.job_state VALUES ('bronze.customers', 'IDLE', '2027-01-01 06:51:33.581078', 2, NULL, NULL, '20270101T065133-455a6bda', '20270101T065132-b4de3ad9', 2, '2027-01-01 06:51:33.567512', '2027-01-01 06:51:33.591486', '2027-01-01 06:51:32.909536', NULL, '{"captured_at": "2027-01-01T06:51:33.586214Z", "selection": {"connection": "32388b167c4d55cc", "table": "8d746ed9791a2ffc", "query": null, "where": "sql:f097cf88273d", "columns": null, "key": "a56145270ce6b3be", "cursor": "20f1cce223f68ee6", "timezone": "7e5f76c94a635c21", "start": null}, "edited": ["where"], "columns": ["id", "name", "country", "updated_at"], "unfilled": [], "dropped": [], "moving": [], "respelled": false, "fingerprint": null, "open_rejects": 0, "counts": {"": {"rows": 2, "removals": 71030169141248}}, "last_run": {"warnings": ["Rows behind the watermark may be missing, because `where` changed after they were read. Run `reconcile` with `repair` to load them, or run with `confirm: true` to go on without them."]}}', 'loader', '2027-01-01 06:51:33.592055');
INSERT INTO etl.job_state VALUES ('bronze.payments', 'IDLE', '2027-01-01 06:51:33.597294', 3, NULL, NULL, '20270101T065133-dff70c4e', '20270101T065133-dff70c4e', 2, '2027-01-01 06:51:33.593832', '2027-01-01 06:51:33.605874', '2027-01-01 06:51:33.600805', NULL, '{"captured_at": "2027-01-01T06:51:33.600728Z", "selection": {"connection": "32388b167c4d55cc", "table": "9e8e745c63dbd697", "query": null, "where": null, "columns": null, "key": "a56145270ce6b3be", "cursor": "a56145270ce6b3be", "timezone": "7e5f76c94a635c21", "start": null}, "edited": [], "columns": ["id", "amount", "currency"], "unfilled": ["currency"], "dropped": ["memo"], "moving": [], "respelled": false, "fingerprint": null, "position": {"selection": "412fee57ddbca97c", "settled": null, "top": "3", "sums": [3, -2697078535193798042], "marks": [["2027-01-01T06:51:32.928391Z", "2"], ["2027-01-01T06:51:33.597294Z", "3"]]}, "open_rejects": 0, "counts": {"": {"rows": 3, "removals": 71081708748800}}, "last_run": {"warnings": ["The source gained `currency`, with values in rows that were loaded before and are NULL here. Run `reconcile` with `repair` to load them, or run with `confirm: true` to go on without them.", "The source no longer has `memo`. Silver keeps the values that it has, and takes NULL for each row that changes. Run with `confirm: true` if that is right."]}}', 'loader', '2027-01-01 06:51:33.606343');
INSERT INTO etl.job_state VALUES ('bronze.products', 'IDLE', '2027-01-01 06:51:33.610211', 6, NULL, NULL, '20270101T065133-89b9a95f', '20270101T065133-89b9a95f', 2, '2027-01-01 06:51:33.607922', '2027-01-01 06:51:33.622838', '2027-01-01 06:51:33.610199', NULL, '{"captured_at": "2027-01-01T06:51:33.610211Z", "selection": {"connection": "32388b167c4d55cc", "table": "157f3e327a98daa1", "query": null, "where": null, "columns": null, "key": "a56145270ce6b3be", "cursor": null, "timezone": "7e5f76c94a635c21", "start": null}, "edited": [], "columns": ["id", "name", "weight"], "unfilled": [], "dropped": [], "moving": [], "respelled": false, "fingerprint": "3:3584657682106393907", "source_rows": 3, "unfit": false, "open_rejects": 0, "counts": {"": {"rows": 6, "removals": 71133248356352}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.62332');
INSERT INTO etl.job_state VALUES ('bronze.stock', 'IDLE', '2027-01-01 06:51:33.52735', 7, NULL, NULL, '20270101T065133-4dc63e54', '20270101T065133-4dc63e54', 2, '2027-01-01 06:51:33.520584', '2027-01-01 06:51:33.564826', '2027-01-01 06:51:33.52735', NULL, '{"spellings": {}, "entries": 2, "markers": false, "awaited": [], "open_rejects": 0, "counts": {"": {"rows": 7, "removals": 70892730187776}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.565377');
INSERT INTO etl.job_state VALUES ('bronze.tickets', 'IDLE', '2027-01-01 06:51:33.629285', 3, NULL, NULL, '20270101T065133-4ec3f317', '20270101T065133-4ec3f317', 2, '2027-01-01 06:51:33.625817', '2027-01-01 06:51:33.667345', '2027-01-01 06:51:33.629285', NULL, '{"function": "helpdesk:tickets", "function_state": "{\"revision\": 3}", "snapshot_digest": null, "gave_dicts": true, "awaited": [], "spellings": {}, "open_rejects": 0, "counts": {"": {"rows": 3, "removals": 71197672865792}}, "last_run": {"warnings": ["`function` changed from helpdesk:tickets to helpdesk:changed_tickets, which goes on from the former''s state. A backfill with `confirm: true` calls it with an empty state. To keep the state, run with `confirm: true`."]}}', 'loader', '2027-01-01 06:51:33.667862');
INSERT INTO etl.job_state VALUES ('bronze.teams', 'IDLE', '2027-01-01 06:51:33.013647', 3, NULL, NULL, '20270101T065133-f1c419b4', '20270101T065133-fb0573d7', 2, '2027-01-01 06:51:33.670576', '2027-01-01 06:51:33.675068', '2027-01-01 06:51:33.013647', NULL, '{"function": "helpdesk:teams", "function_state": "{}", "snapshot_digest": "811ef69b8bceedbf840121ceedee4ecc7ef9893e3a0a037e4b24f56671a79bf3", "gave_dicts": true, "awaited": [], "spellings": {}, "open_rejects": 0, "counts": {"": {"rows": 3, "removals": 71266392342528}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.675857');
INSERT INTO etl.job_state VALUES ('silver.clicks', 'IDLE', '2027-01-01 06:51:33.478828', 2, NULL, NULL, '20270101T065133-1928f4d6', '20270101T065133-1928f4d6', 2, '2027-01-01 06:51:33.838378', '2027-01-01 06:51:33.853831', '2027-01-01 06:51:33.845476', NULL, '{"signature": {"declared": "396924ef1381", "identity": {"source": "bronze.clicks", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false, "timestamps": {"bronze.clicks": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["bigint", null, 0, false, ""], "page": ["text", null, 0, false, ""]}, "hashed": ["page"], "changes": false, "skipped": [], "casts": {"id": "8aec1f543fa7", "page": "8aec1f543fa7"}, "source_columns": {"id": ["id"], "page": ["page"]}, "on_bad_value": "reject", "clock": null, "rules": {}}, "irregular": [], "adopted": false, "standing": {"edited": "silver.clicks has 1 rows where the last run left 2, so someone else has changed it. A rebuild makes it what Bronze gives. To keep it as it is, run with `confirm: true`."}, "recast": [], "incomplete": [], "open_reasons": {}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 2, "removals": 71859097829377}, "__rejects": {"rows": 0, "removals": 71837622992896}}, "last_run": {"warnings": ["silver.clicks has 1 rows where the last run left 2, so someone else has changed it. A rebuild makes it what Bronze gives. To keep it as it is, run with `confirm: true`."], "rows_read": 1}}', 'loader', '2027-01-01 06:51:33.855466');
INSERT INTO etl.job_state VALUES ('silver.suppliers', 'IDLE', '2027-01-01 06:51:32.851008', 2, NULL, NULL, '20270101T065133-1fd96412', '20270101T065133-e29a46eb', 2, '2027-01-01 06:51:33.919196', '2027-01-01 06:51:33.92671', '2027-01-01 06:51:33.17835', NULL, '{"signature": {"declared": "768bd87e5791", "identity": {"source": "bronze.suppliers", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false, "timestamps": {"bronze.suppliers": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["integer", null, 0, false, ""], "name": ["text", null, 0, false, ""]}, "hashed": ["name"], "changes": false, "skipped": [], "casts": {"id": "8aec1f543fa7", "name": "8aec1f543fa7"}, "source_columns": {"id": ["id"], "name": ["name"]}, "on_bad_value": "reject", "clock": null, "rules": {}}, "irregular": [], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 2, "removals": 72086731096064}, "__rejects": {"rows": 0, "removals": 72065256259584}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.928693');
INSERT INTO etl.job_state VALUES ('silver.payments', 'IDLE', '2027-01-01 06:51:33.600805', 3, NULL, NULL, '20270101T065133-706760e5', '20270101T065133-706760e5', 2, '2027-01-01 06:51:33.93169', '2027-01-01 06:51:33.953693', '2027-01-01 06:51:33.935415', NULL, '{"signature": {"declared": "f4033dc09362", "identity": {"source": "bronze.payments", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false, "timestamps": {"bronze.payments": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["bigint", null, 0, false, ""], "amount": ["decimal", 9, 2, false, ""], "memo": ["text", null, 0, false, ""], "currency": ["text", null, 0, false, ""]}, "hashed": ["amount", "currency", "memo"], "changes": false, "skipped": [], "casts": {"id": "b964e56e8662", "amount": "b964e56e8662", "memo": "b964e56e8662", "currency": "b964e56e8662"}, "source_columns": {}, "on_bad_value": "reject", "clock": null, "rules": {}}, "irregular": [], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 3, "removals": 72249939853312}, "__rejects": {"rows": 0, "removals": 72228465016832}}, "last_run": {"rows_read": 3}}', 'loader', '2027-01-01 06:51:33.954626');
INSERT INTO etl.job_state VALUES ('silver.prices', 'IDLE', '2027-01-01 06:51:33.442917', 2, NULL, NULL, '20270101T065133-3fccf90b', '20270101T065133-3fccf90b', 2, '2027-01-01 06:51:33.756079', '2027-01-01 06:51:33.826689', '2027-01-01 06:51:33.766433', NULL, '{"signature": {"declared": "5dfb51508ceb", "identity": {"source": "bronze.prices", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": true, "timestamps": {"bronze.prices": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["integer", null, 0, false, ""], "price": ["double", null, 0, false, ""], "sold": ["boolean", null, 0, false, ""], "since": ["timestamptz", null, 0, false, ""]}, "hashed": ["price", "since", "sold"], "changes": false, "skipped": [], "casts": {"id": "8aec1f543fa7", "price": "8aec1f543fa7", "sold": "8aec1f543fa7", "since": "8aec1f543fa7"}, "source_columns": {"id": ["id"], "price": ["price"], "sold": ["sold"], "since": ["since"]}, "on_bad_value": "reject", "clock": "audit__ingest_timestamp", "rules": {}}, "irregular": ["since"], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 2, "removals": 71777493450753}, "__rejects": {"rows": 0, "removals": 71704479006720}, "__history": {"rows": 4, "removals": 71725953843202}, "__superseded": {"rows": 1, "removals": 71751723646976}}, "last_run": {"rows_read": 3}}', 'loader', '2027-01-01 06:51:33.829565');
INSERT INTO etl.job_state VALUES ('silver.teams', 'IDLE', '2027-01-01 06:51:33.013647', 3, NULL, NULL, '20270101T065133-237c2e53', '20270101T065133-85a7f774', 2, '2027-01-01 06:51:33.677495', '2027-01-01 06:51:33.682345', '2027-01-01 06:51:33.259946', NULL, '{"signature": {"declared": "75dbcc9f5103", "identity": {"source": "bronze.teams", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": true, "timestamps": {"bronze.teams": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["integer", null, 0, false, ""], "name": ["text", null, 0, false, ""], "budget": ["decimal", 9, 2, false, ""], "load": ["double", null, 0, false, ""], "since": ["timestamptz", null, 0, false, ""], "members": ["text", null, 0, false, ""]}, "hashed": ["budget", "load", "members", "name", "since"], "changes": false, "skipped": [], "casts": {"id": "8aec1f543fa7", "name": "8aec1f543fa7", "budget": "8aec1f543fa7", "load": "8aec1f543fa7", "since": "8aec1f543fa7", "members": "8aec1f543fa7"}, "source_columns": {"id": ["id"], "name": ["name"], "budget": ["budget"], "load": ["load"], "since": ["since"], "members": ["members"]}, "on_bad_value": "reject", "clock": null, "rules": {}}, "irregular": ["load", "since"], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 3, "removals": 72541997629440}, "__rejects": {"rows": 0, "removals": 72520522792960}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.683616');
INSERT INTO etl.job_state VALUES ('silver.tickets', 'IDLE', '2027-01-01 06:51:33.629285', 3, NULL, NULL, '20270101T065134-c0f813b2', '20270101T065134-c0f813b2', 2, '2027-01-01 06:51:34.004514', '2027-01-01 06:51:34.027434', '2027-01-01 06:51:34.009698', NULL, '{"signature": {"declared": "65b1de21aaa1", "identity": {"source": "bronze.tickets", "key": ["id"], "order_by": ["revision"], "sql": null, "deleted_when": null, "snapshot": false, "timestamps": {"bronze.tickets": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["bigint", null, 0, false, ""], "revision": ["integer", null, 0, false, ""], "subject": ["text", null, 0, false, ""], "owner": ["text", null, 0, false, ""]}, "hashed": ["owner", "subject"], "changes": false, "skipped": [], "casts": {"id": "8aec1f543fa7", "revision": "8aec1f543fa7", "subject": "8aec1f543fa7", "owner": "7ac24f973828"}, "source_columns": {"id": ["id"], "revision": ["revision"], "subject": ["subject"], "owner": ["owner"]}, "on_bad_value": "reject", "clock": null, "rules": {"has_subject": "sql:780d0d423788 reject"}}, "irregular": [], "adopted": false, "standing": {}, "recast": ["owner", "the rule has_subject"], "incomplete": [], "open_reasons": {}, "mixed": true, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 3, "removals": 72438918414336}, "__rejects": {"rows": 0, "removals": 72417443577856}}, "last_run": {"warnings": ["The way to read owner changed, and applies to new rows only. Use mode replay_rejects for the rejected rows, and rebuild for all. To keep it as it is, run with `confirm: true`.", "The rule has_subject changed, and applies to new rows only. Use mode replay_rejects for the rejected rows, and rebuild for all. To keep it as it is, run with `confirm: true`."], "rows_read": 1}}', 'loader', '2027-01-01 06:51:34.028226');
INSERT INTO etl.job_state VALUES ('silver.products', 'IDLE', '2027-01-01 06:51:33.610199', 3, NULL, NULL, '20270101T065133-54789891', '20270101T065133-54789891', 2, '2027-01-01 06:51:33.963603', '2027-01-01 06:51:34.00061', '2027-01-01 06:51:33.975096', NULL, '{"signature": {"declared": "32778a4ecf80", "identity": {"source": "bronze.products", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false, "timestamps": {"bronze.products": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["bigint", null, 0, false, ""], "name": ["text", null, 0, false, ""], "weight": ["decimal", 6, 3, false, ""]}, "hashed": ["name", "weight"], "changes": false, "skipped": [], "casts": {"id": "b964e56e8662", "name": "b964e56e8662", "weight": "b964e56e8662"}, "source_columns": {}, "on_bad_value": "reject", "clock": null, "rules": {}}, "irregular": [], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 3, "removals": 72357314035713}, "__rejects": {"rows": 0, "removals": 72310069395456}, "__deleted": {"rows": 1, "removals": 72331544231936}}, "last_run": {"rows_read": 2}}', 'loader', '2027-01-01 06:51:34.002028');
INSERT INTO etl.job_state VALUES ('silver.customers', 'IDLE', '2027-01-01 06:51:32.909536', 2, NULL, NULL, '20270101T065133-71ba6588', '20270101T065133-aa6bda62', 2, '2027-01-01 06:51:33.677507', '2027-01-01 06:51:33.680133', '2027-01-01 06:51:33.193331', NULL, '{"signature": {"declared": "50593b758964", "identity": {"source": "bronze.customers", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false, "timestamps": {"bronze.customers": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["bigint", null, 0, false, ""], "name": ["text", null, 0, false, ""], "country": ["text", null, 0, false, ""], "updated_at": ["timestamp", null, 0, false, ""]}, "hashed": ["country", "name"], "changes": false, "skipped": [], "casts": {"id": "b964e56e8662", "name": "b964e56e8662", "country": "b964e56e8662", "updated_at": "b964e56e8662"}, "source_columns": {}, "on_bad_value": "reject", "clock": null, "rules": {}}, "irregular": [], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 2, "removals": 72168335474688}, "__rejects": {"rows": 0, "removals": 72146860638208}}, "last_run": {}}', 'loader', '2027-01-01 06:51:33.683581');
INSERT INTO etl.job_state VALUES ('silver.stock', 'FAILED', '2027-01-01 06:51:32.806199', 2, NULL, NULL, '20270101T065133-e7c68aab', '20270101T065133-e7c68aab', 1, '2027-01-01 06:51:33.861687', '2027-01-01 06:51:33.891891', '2027-01-01 06:51:33.154739', '2 rows fail the rule in_stock and 1 rows fail the rule shelved. Nothing was written to silver.stock, and the rows wait in Bronze. Have them sent again correctly, mend the rule, or set its `on_fail` to reject, which sets them apart.', '{"signature": {"declared": "ffd7782c5b18", "identity": {"source": "bronze.stock", "key": ["id"], "order_by": [], "sql": null, "deleted_when": null, "snapshot": false, "timestamps": {"bronze.stock": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["integer", null, 0, false, ""], "shelf": ["text", null, 0, false, ""], "quantity": ["integer", null, 0, false, ""]}, "hashed": ["quantity", "shelf"], "changes": false, "skipped": [], "casts": {"id": "8aec1f543fa7", "shelf": "8aec1f543fa7", "quantity": "8aec1f543fa7"}, "source_columns": {"id": ["id"], "shelf": ["shelf"], "quantity": ["quantity"]}, "on_bad_value": "reject", "clock": null, "rules": {"in_stock": "sql:f345ce7d1ac4 fail", "shelved": "sql:0910f1e6a0e9 fail", "plausible": "sql:88873e615476 reject"}}, "irregular": [], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {"fails the rule plausible": 1}, "mixed": false, "history_outdated": false, "failing_rows": {}, "repeated_keys": 0, "invalid_history_keys": 0, "token": null, "positions": {}, "counts": {"": {"rows": 2, "removals": null}, "__rejects": {"rows": 1}}, "last_run": {"rejected_rows": 1, "rows_read": 3, "reject_reasons": {"quantity: fails the rule plausible": 1}}}', 'loader', '2027-01-01 06:51:33.892212');
INSERT INTO etl.job_state VALUES ('silver.orders', 'IDLE', '2027-01-01 06:51:33.362929', 4, NULL, NULL, '20270101T065133-ae8d3117', '20270101T065133-ae8d3117', 3, '2027-01-01 06:51:33.684318', '2027-01-01 06:51:33.734539', '2027-01-01 06:51:33.688579', NULL, '{"signature": {"declared": "971eb5fe288d", "identity": {"source": "bronze.shop_orders, bronze.web_orders", "key": ["id"], "order_by": ["day"], "sql": null, "deleted_when": ["op", "D"], "snapshot": false, "timestamps": {"bronze.web_orders": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""], "bronze.shop_orders": ["\"audit__ingest_timestamp\"", "\"audit__update_timestamp\""]}}, "columns": {"id": ["bigint", null, 0, false, ""], "customer": ["text", null, 0, false, ""], "amount": ["decimal", 9, 2, false, ""], "day": ["date", null, 0, false, ""]}, "hashed": ["amount", "customer"], "changes": true, "skipped": [], "casts": {"id": "8aec1f543fa7", "customer": "8aec1f543fa7", "amount": "8aec1f543fa7", "day": "8aec1f543fa7"}, "source_columns": {"id": ["id"], "customer": ["customer"], "amount": ["amount"], "day": ["day"]}, "on_bad_value": "reject", "clock": "day", "rules": {"not_negative": "sql:32e629f93a2d reject", "modest": "sql:d7c06a369c43 warn"}}, "irregular": ["amount"], "adopted": false, "standing": {}, "recast": [], "incomplete": [], "open_reasons": {"not a valid decimal(9,2)": 1, "fails the rule not_negative": 1}, "mixed": false, "history_outdated": false, "failing_rows": {"modest": 1}, "repeated_keys": 0, "invalid_history_keys": 0, "positions": {"bronze.web_orders": {"watermark": "2027-01-01T06:51:33.362929Z", "token": null}, "bronze.shop_orders": {"watermark": "2027-01-01T06:51:32.669144Z", "token": null}}, "counts": {"": {"rows": 4, "removals": 71579924955137}, "__rejects": {"rows": 3, "removals": 71459665870848}, "__deleted": {"rows": 1, "removals": 71481140707328}, "__changes": {"rows": 0, "removals": null}, "__history": {"rows": 7, "removals": 71528385347587}, "__superseded": {"rows": 2, "removals": 71554155151361}}, "last_run": {"rejected_rows": 2, "rows_read": 8, "reject_reasons": {"amount: fails the rule not_negative": 1, "amount: not a valid decimal(9,2)": 1}}}', 'loader', '2027-01-01 06:51:34.129138');
INSERT INTO etl.loaded_files VALUES ('bronze.web_orders', '20260101.csv', '2027-01-01 06:51:32.586056', '2026-01-01 00:00:00', '20270101T065132-c8611d6e', 'f05f415fdca784d22727e4dd5060e5638dfe1e7628744618aca706e0ad92f6bd', '97:1767225600000000000:1798786292517776276', 97, 1, 3, NULL, '{"declared": {"captured_at": "%Y%m%d.csv"}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.shop_orders', '20260101.csv', '2027-01-01 06:51:32.669144', '2026-01-01 00:00:00', '20270101T065132-dde4436d', '79110f913acb21708373853200d04a2add4151a9f5464d378a55ce7ec2592329', '76:1767225600000000000:1798786292517868363', 76, 0, 2, NULL, '{"declared": {"captured_at": "%Y%m%d.csv"}, "found": {"encoding": "cp1252", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.prices', '20260101.jsonl', '2027-01-01 06:51:32.716603', '2026-01-01 00:00:00', '20270101T065132-51ee7a23', '8458ad7f205b07bf0710e02a5c6ab5c052f8c73701278c12ea5dcf0de61025cd', '222:1767225600000000000:1798786292517928353', 222, 0, 3, NULL, '{"declared": {"captured_at": "%Y%m%d.*"}, "found": {"encoding": "any"}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.clicks', 'log.csv', '2027-01-01 06:51:32.767012', '2026-01-01 00:00:00', '20270101T065132-6fe50944', 'f00af99ef7f05bbf8947f52eb75ff1c9e4045975d1aab74cb5ec0d3250229d94', '22:1767225600000000000:1798786292517985558', 22, 0, 2, NULL, '{"declared": {}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.stock', '20260101.csv', '2027-01-01 06:51:32.806199', '2026-01-01 00:00:00', '20270101T065132-38ba3ed0', 'a6af58d8ae18e7af554da585ef8106546120033897eab7291b0ade4eb10e847f', '39:1767225600000000000:1798786292518048512', 39, 0, 3, NULL, '{"declared": {"captured_at": "%Y%m%d.csv"}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.suppliers', '20260101.csv', '2027-01-01 06:51:32.851008', '2026-01-01 00:00:00', '20270101T065132-40bcb5a7', '3b90a111424415a6588c4b6d55209ac988a05c5b162a5203fabfb4bf4f61161e', '24:1767225600000000000:1798786292518100520', 24, 0, 2, NULL, '{"declared": {"captured_at": "%Y%m%d.csv"}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.tickets', 'helpdesk:tickets', '2027-01-01 06:51:32.958522', '2027-01-01 06:51:32.956438', '20270101T065132-d9b05358', '20270101T065132-d9b05358', '20270101T065132-d9b05358', 0, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.teams', 'helpdesk:teams', '2027-01-01 06:51:33.013647', '2027-01-01 06:51:33.011661', '20270101T065133-fb0573d7', '20270101T065133-fb0573d7', '20270101T065133-fb0573d7', 0, 0, 3, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.web_orders', '20260102.csv', '2027-01-01 06:51:33.362929', '2026-01-02 00:00:00', '20270101T065133-8af913c7', 'c46f10b77ed31b2f14c7f742ab925fe4d87240b8dac50414dfc1243077267e7c', '68:1767484800000000000:1798786293311679787', 68, 0, 2, NULL, '{"declared": {"captured_at": "%Y%m%d.csv"}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.web_orders', '20260104.csv', '2027-01-01 06:51:33.362929', '2026-01-04 00:00:00', '20270101T065133-8af913c7', 'abfaa936789646b8ad97b775f7f3bc8c14f93c450f7ac204df6f056c646561a4', '158:1767484800000000000:1798786293311750352', 158, 1, 6, NULL, '{"declared": {"captured_at": "%Y%m%d.csv"}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.prices', '20260103.csv', '2027-01-01 06:51:33.442917', '2026-01-03 00:00:00', '20270101T065133-47185222', 'fb6644eb9b5007dce2b98b95718faa35a355b8f4a569b2c19ed51f4745bc9084', '59:1767484800000000000:1798786293311796381', 59, 0, 2, NULL, '{"declared": {"captured_at": "%Y%m%d.*"}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.clicks', 'log.csv', '2027-01-01 06:51:33.478828', '2026-01-04 00:00:00', '20270101T065133-50918269', '6cea5f441c1d440c5711d0c0a3b19d49b9fc800af4eb1f3662db89e378de9951', '32:1767484800000000000:1798786293311843652', 28, 0, 1, 4, '{"declared": {}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.stock', '20260102.csv', '2027-01-01 06:51:33.52735', '2026-01-02 00:00:00', '20270101T065133-4dc63e54', 'd1183fa70a2a64e6beaa29bcb77a0720eea321a2b97b77f8d3b0addc01c302be', '43:1767484800000000000:1798786293311978914', 43, 0, 4, NULL, '{"declared": {"captured_at": "%Y%m%d.csv"}, "found": {"encoding": "any", "delimiter": ",", "skip_rows": 0}, "numbers": false}', NULL, NULL, NULL, NULL);
INSERT INTO etl.loaded_files VALUES ('bronze.tickets', 'helpdesk:changed_tickets', '2027-01-01 06:51:33.629285', '2027-01-01 06:51:33.627851', '20270101T065133-4ec3f317', '20270101T065133-4ec3f317', '20270101T065133-4ec3f317', 0, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO etl.runs VALUES ('20270101T065132-c8611d6e', 'bronze.web_orders', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.582479', '2027-01-01 06:51:32.661149', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-dde4436d', 'bronze.shop_orders', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.665901', '2027-01-01 06:51:32.708946', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-51ee7a23', 'bronze.prices', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.714149', '2027-01-01 06:51:32.758664', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-6fe50944', 'bronze.clicks', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.763998', '2027-01-01 06:51:32.800529', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-38ba3ed0', 'bronze.stock', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.804103', '2027-01-01 06:51:32.844694', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-40bcb5a7', 'bronze.suppliers', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.848106', '2027-01-01 06:51:32.879835', '2026-01-01 00:00:00', '2026-01-01 00:00:00', 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-b4de3ad9', 'bronze.customers', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.883942', '2027-01-01 06:51:32.922957', NULL, '2027-01-01 06:51:32.901396', 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-84c0a551', 'bronze.payments', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.925881', '2027-01-01 06:51:32.938615', NULL, NULL, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-362aecf0', 'bronze.products', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.941595', '2027-01-01 06:51:32.952048', NULL, NULL, 0, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065132-d9b05358', 'bronze.tickets', 'incremental', 'SUCCESS', '2027-01-01 06:51:32.95484', '2027-01-01 06:51:33.006084', '2027-01-01 06:51:32.956438', '2027-01-01 06:51:32.956438', 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-fb0573d7', 'bronze.teams', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.009906', '2027-01-01 06:51:33.060818', '2027-01-01 06:51:33.011661', '2027-01-01 06:51:33.011661', 1, 3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-9c044630', 'silver.orders', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.066504', '2027-01-01 06:51:33.102031', NULL, '2027-01-01 06:51:32.669144', NULL, NULL, 5, 4, 0, 0, 0, 0, 0, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-ad7ac562', 'silver.prices', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.108304', '2027-01-01 06:51:33.13617', NULL, '2027-01-01 06:51:32.716603', NULL, NULL, 3, 3, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-6e6ce937', 'silver.clicks', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.141208', '2027-01-01 06:51:33.1497', NULL, '2027-01-01 06:51:32.767012', NULL, NULL, 2, 2, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-e7c68aab', 'silver.stock', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.152791', '2027-01-01 06:51:33.171905', NULL, '2027-01-01 06:51:32.806199', NULL, NULL, 3, 2, 0, 0, 0, 0, 0, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-e29a46eb', 'silver.suppliers', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.176524', '2027-01-01 06:51:33.186933', NULL, '2027-01-01 06:51:32.851008', NULL, NULL, 2, 2, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-aa6bda62', 'silver.customers', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.19012', '2027-01-01 06:51:33.203891', NULL, '2027-01-01 06:51:32.909536', NULL, NULL, 2, 2, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-7aa2f01b', 'silver.payments', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.207424', '2027-01-01 06:51:33.218848', NULL, '2027-01-01 06:51:32.932484', NULL, NULL, 2, 2, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-4f2ed678', 'silver.products', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.222693', '2027-01-01 06:51:33.236534', NULL, '2027-01-01 06:51:32.943423', NULL, NULL, 4, 4, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-ba13a400', 'silver.tickets', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.240155', '2027-01-01 06:51:33.255461', NULL, '2027-01-01 06:51:32.958522', NULL, NULL, 2, 2, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-85a7f774', 'silver.teams', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.258191', '2027-01-01 06:51:33.276554', NULL, '2027-01-01 06:51:33.013647', NULL, NULL, 3, 3, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-f37f7f65', 'bronze.web_orders', 'dismiss_rejects', 'NO_NEW_DATA', '2027-01-01 06:51:33.29094', '2027-01-01 06:51:33.296309', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-0825645e', 'silver.orders', 'dismiss_rejects', 'NO_DATA_TO_MERGE', '2027-01-01 06:51:33.298608', '2027-01-01 06:51:33.309046', '2027-01-01 06:51:32.586056', '2027-01-01 06:51:32.669144', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-49d13134', 'bronze.shop_orders', 'incremental', 'NO_NEW_DATA', '2027-01-01 06:51:33.344697', '2027-01-01 06:51:33.350579', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-ea79b0a8', 'bronze.suppliers', 'incremental', 'NO_NEW_DATA', '2027-01-01 06:51:33.344829', '2027-01-01 06:51:33.356367', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-8af913c7', 'bronze.web_orders', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.360386', '2027-01-01 06:51:33.435594', '2026-01-02 00:00:00', '2026-01-04 00:00:00', 2, 8, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-47185222', 'bronze.prices', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.439797', '2027-01-01 06:51:33.472386', '2026-01-03 00:00:00', '2026-01-03 00:00:00', 1, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-50918269', 'bronze.clicks', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.475637', '2027-01-01 06:51:33.515923', '2026-01-04 00:00:00', '2026-01-04 00:00:00', 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-4dc63e54', 'bronze.stock', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.520926', '2027-01-01 06:51:33.564839', '2026-01-02 00:00:00', '2026-01-02 00:00:00', 1, 4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-455a6bda', 'bronze.customers', 'incremental', 'NO_NEW_DATA', '2027-01-01 06:51:33.567778', '2027-01-01 06:51:33.591499', '2027-01-01 06:46:32.901396', '2027-01-01 06:51:33.581078', 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-dff70c4e', 'bronze.payments', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.594117', '2027-01-01 06:51:33.605885', NULL, NULL, 0, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-89b9a95f', 'bronze.products', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.608153', '2027-01-01 06:51:33.622846', NULL, NULL, 0, 2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-4ec3f317', 'bronze.tickets', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.626042', '2027-01-01 06:51:33.667356', '2027-01-01 06:51:33.627851', '2027-01-01 06:51:33.627851', 1, 1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-f1c419b4', 'bronze.teams', 'incremental', 'NO_NEW_DATA', '2027-01-01 06:51:33.670892', '2027-01-01 06:51:33.675077', NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-71ba6588', 'silver.customers', 'incremental', 'NO_DATA_TO_MERGE', '2027-01-01 06:51:33.677507', '2027-01-01 06:51:33.680141', '2027-01-01 06:51:32.909536', '2027-01-01 06:51:32.909536', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-237c2e53', 'silver.teams', 'incremental', 'NO_DATA_TO_MERGE', '2027-01-01 06:51:33.677495', '2027-01-01 06:51:33.682352', '2027-01-01 06:51:33.013647', '2027-01-01 06:51:33.013647', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-ae8d3117', 'silver.orders', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.684562', '2027-01-01 06:51:33.734552', '2027-01-01 06:51:32.586056', '2027-01-01 06:51:33.362929', NULL, NULL, 8, 1, 1, 1, 1, 0, 2, 2, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-3fccf90b', 'silver.prices', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.756928', '2027-01-01 06:51:33.8267', '2027-01-01 06:51:32.716603', '2027-01-01 06:51:33.442917', NULL, NULL, 3, 0, 1, 1, 1, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-1928f4d6', 'silver.clicks', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.840638', '2027-01-01 06:51:33.853842', '2027-01-01 06:51:32.767012', '2027-01-01 06:51:33.478828', NULL, NULL, 1, 1, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-d88c6c89', 'silver.stock', 'incremental', 'FAILED', '2027-01-01 06:51:33.862052', '2027-01-01 06:51:33.891673', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '2 rows fail the rule in_stock and 1 rows fail the rule shelved. Nothing was written to silver.stock, and the rows wait in Bronze. Have them sent again correctly, mend the rule, or set its `on_fail` to reject, which sets them apart.', 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-1fd96412', 'silver.suppliers', 'incremental', 'NO_DATA_TO_MERGE', '2027-01-01 06:51:33.91997', '2027-01-01 06:51:33.926722', '2027-01-01 06:51:32.851008', '2027-01-01 06:51:32.851008', NULL, NULL, 0, 0, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-706760e5', 'silver.payments', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.932037', '2027-01-01 06:51:33.953703', '2027-01-01 06:51:32.932484', '2027-01-01 06:51:33.600805', NULL, NULL, 3, 1, 0, 0, 2, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065133-54789891', 'silver.products', 'incremental', 'SUCCESS', '2027-01-01 06:51:33.963913', '2027-01-01 06:51:34.000621', '2027-01-01 06:51:32.943423', '2027-01-01 06:51:33.610199', NULL, NULL, 2, 0, 1, 1, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065134-c0f813b2', 'silver.tickets', 'incremental', 'SUCCESS', '2027-01-01 06:51:34.004792', '2027-01-01 06:51:34.027445', '2027-01-01 06:51:32.958522', '2027-01-01 06:51:33.629285', NULL, NULL, 1, 1, 0, 0, 0, 0, 0, 0, NULL, 'loader');
INSERT INTO etl.runs VALUES ('20270101T065134-6bfbf212', 'bronze.web_orders', 'retention', 'SUCCESS', '2027-01-01 06:51:34.056496', '2027-01-01 06:51:34.125274', NULL, '2027-01-01 06:51:33.362929', 0, 0, NULL, NULL, NULL, 1, NULL, NULL, NULL, 0, NULL, 'loader');
INSERT INTO silver.clicks VALUES (2, 'cart', '2026-01-01 00:00:00', '2027-01-01 06:51:32.767012', 'dfb0cf21ae9ddf7dc777f40dda74d972150cc4a45fcbd7a4eec59c94b6b2f7b4', '2027-01-01 06:51:33.142978', '2027-01-01 06:51:33.142978');
INSERT INTO silver.clicks VALUES (3, 'pay', '2026-01-04 00:00:00', '2027-01-01 06:51:33.478828', '665e80a2f9db96c3a393bc534d1d2deeaa78669783f3ee1709ef9e9cdb1bd3fe', '2027-01-01 06:51:33.845476', '2027-01-01 06:51:33.845476');
INSERT INTO silver.customers VALUES (1, 'Zoë', 'DE', '2026-01-01 00:00:00', '2027-01-01 06:51:32.909472', '2027-01-01 06:51:32.909536', '3b43fe3590fd67e3eeb03a21450f2b552f898b7925de764f629f9d8ce7b85757', '2027-01-01 06:51:33.193331', '2027-01-01 06:51:33.193331');
INSERT INTO silver.customers VALUES (2, 'Bob', 'DE', '2026-01-02 00:00:00', '2027-01-01 06:51:32.909472', '2027-01-01 06:51:32.909536', 'aef0caded5e6b03371135d401347704a2dafac1f9bfcc4854207117f96cc7e3e', '2027-01-01 06:51:33.193331', '2027-01-01 06:51:33.193331');
INSERT INTO silver.orders VALUES (12, 'François', 2.00, '2026-01-01', '2026-01-01 00:00:00', '2027-01-01 06:51:32.669144', '3c8fe36d62a475bd364cb551afea243d5cf5a2d5e3aaf0899fdb29ab5f17e92b', '2027-01-01 06:51:33.069882', '2027-01-01 06:51:33.069882');
INSERT INTO silver.orders VALUES (1, 'Ann', 10.00, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '2bc850fc4c1252aaaf3f38980d7b2bc659ebe751dce7b43642eea6f4f0841875', '2027-01-01 06:51:33.069882', '2027-01-01 06:51:33.069882');
INSERT INTO silver.orders VALUES (6, 'Max', 5000.00, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', 'bfd125bdc0b62ffc17bda069601d5201d7a0306f700f4e047b37801a1db98134', '2027-01-01 06:51:33.688579', '2027-01-01 06:51:33.688579');
INSERT INTO silver.orders VALUES (11, 'Zoë', 3.00, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '320337c5b2a903c8973724d6ae189a61f7859005eafd58ec76ae57e75792d40b', '2027-01-01 06:51:33.069882', '2027-01-01 06:51:33.688579');
INSERT INTO silver.orders__changes VALUES (1, 'Ann', 10.00, '2026-01-01', '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '2bc850fc4c1252aaaf3f38980d7b2bc659ebe751dce7b43642eea6f4f0841875', 'insert', '20270101T065133-9c044630', '2027-01-01 06:51:33.069882', 'silver.orders:71d209e7142fb23f5673d0a55b67ac7e40bf252deace733449edf6df3174d14d');
INSERT INTO silver.orders__changes VALUES (2, 'Bob', 20.00, '2026-01-01', '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '21d911163abdd69f64860005c6f9790ad1e3a552e6cce43137af4e7461bb6472', 'insert', '20270101T065133-9c044630', '2027-01-01 06:51:33.069882', 'silver.orders:f5de99f51ffdcbffae0e2ee7cf1ea53b2dbf8988e6c41e586c567dd61f048b9a');
INSERT INTO silver.orders__changes VALUES (11, 'Zoë', 1.50, '2026-01-01', '2026-01-01 00:00:00', '2027-01-01 06:51:32.669144', '999196793f7b9e42564d22b4f0efef982340443283a7b908c19d0c66db863801', 'insert', '20270101T065133-9c044630', '2027-01-01 06:51:33.069882', 'silver.orders:29181923033aafa613812dc328e73ab9caaff8327328a2394c2b7b789204bb0f');
INSERT INTO silver.orders__changes VALUES (12, 'François', 2.00, '2026-01-01', '2026-01-01 00:00:00', '2027-01-01 06:51:32.669144', '3c8fe36d62a475bd364cb551afea243d5cf5a2d5e3aaf0899fdb29ab5f17e92b', 'insert', '20270101T065133-9c044630', '2027-01-01 06:51:33.069882', 'silver.orders:3778ea5e16ac8852a9a0ff0db451fcc5d79705d78e29bb6658dcf86c8538ea28');
INSERT INTO silver.orders__changes VALUES (2, 'Bob', 20.00, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', 'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff', 'delete', '20270101T065133-ae8d3117', '2027-01-01 06:51:33.688579', 'silver.orders:4ea662a5c431e754416adde6d334bb8df23e082813c455e13461a9959d6288fd');
INSERT INTO silver.orders__changes VALUES (6, 'Max', 5000.00, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', 'bfd125bdc0b62ffc17bda069601d5201d7a0306f700f4e047b37801a1db98134', 'insert', '20270101T065133-ae8d3117', '2027-01-01 06:51:33.688579', 'silver.orders:6b8167df14daca7184d2d946992d0473c0a34a7101e2dae6ef30a36a228c3299');
INSERT INTO silver.orders__changes VALUES (11, 'Zoë', 3.00, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '320337c5b2a903c8973724d6ae189a61f7859005eafd58ec76ae57e75792d40b', 'update', '20270101T065133-ae8d3117', '2027-01-01 06:51:33.688579', 'silver.orders:ea055a8f09be632a215d1841399785484189b67251ff4f86aa06543d16ed47fc');
INSERT INTO silver.orders__deleted VALUES (2, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', 'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff');
INSERT INTO silver.orders__history VALUES (12, 'François', 2.00, '2026-01-01', '2026-01-01', NULL, true, '2026-01-01 00:00:00', '2027-01-01 06:51:32.669144', '20260101.csv', 2);
INSERT INTO silver.orders__history VALUES (1, 'Ann', 10.00, '2026-01-04', '2026-01-01', NULL, true, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20260104.csv', 1);
INSERT INTO silver.orders__history VALUES (2, 'Bob', 20.00, '2026-01-01', '2026-01-01', '2026-01-02', false, '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '20260101.csv', 2);
INSERT INTO silver.orders__history VALUES (2, 'Bob', 21.00, '2026-01-02', '2026-01-02', '2026-01-04', false, '2026-01-02 00:00:00', '2027-01-01 06:51:33.362929', '20260102.csv', 2);
INSERT INTO silver.orders__history VALUES (6, 'Max', 5000.00, '2026-01-04', '2026-01-04', NULL, true, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20260104.csv', 4);
INSERT INTO silver.orders__history VALUES (11, 'Zoë', 1.50, '2026-01-01', '2026-01-01', '2026-01-04', false, '2026-01-01 00:00:00', '2027-01-01 06:51:32.669144', '20260101.csv', 1);
INSERT INTO silver.orders__history VALUES (11, 'Zoë', 3.00, '2026-01-04', '2026-01-04', NULL, true, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20260104.csv', 6);
INSERT INTO silver.orders__rejects VALUES ('3', 'Cy', 'n/a', '2026-01-01', NULL, '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '20260101.csv', 3, 'web_orders', 'amount', 'n/a', 'not a valid decimal(9,2)', '89e001543d64803b7daa2197e636d7b71ae93f4895e0d99e4b34ea6ab54751cb-1', 0, '20270101T065133-9c044630', '2027-01-01 06:51:33.069882', '2027-01-01 06:51:33.302941', 'dismiss_rejects');
INSERT INTO silver.orders__rejects VALUES ('5', 'Eve', '-5', '2026-01-04', NULL, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20260104.csv', 3, 'web_orders', 'amount', '-5', 'fails the rule not_negative', '13e315ab4d095fd71341a08fcf9c083d7c1d4e9fa1b434dbb1d4a88ea915cfc1-1', 0, '20270101T065133-ae8d3117', '2027-01-01 06:51:33.688579', NULL, NULL);
INSERT INTO silver.orders__rejects VALUES ('8', 'Kim', 'x', '2026-01-04', NULL, '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20260104.csv', 5, 'web_orders', 'amount', 'x', 'not a valid decimal(9,2)', 'b7b3d57fd888ce864c83560ea3fddec099240099363ff3e5f76322ffb1d3b957-1', 0, '20270101T065133-ae8d3117', '2027-01-01 06:51:33.688579', NULL, NULL);
INSERT INTO silver.orders__superseded VALUES (1, 'Ann', 10.00, '2026-01-01', '2026-01-01 00:00:00', '2027-01-01 06:51:32.586056', '20260101.csv', 1, 0, 0);
INSERT INTO silver.orders__superseded VALUES (2, NULL, NULL, '2026-01-04', '2026-01-04 00:00:00', '2027-01-01 06:51:33.362929', '20260104.csv', 2, 1, 0);
INSERT INTO silver.payments VALUES (1, 10.00, 'first', '2027-01-01 06:51:32.932462', '2027-01-01 06:51:32.932484', 'd5a82eb7cdd17a64465dc2b4caa162cf6bb65c0bd886cc10098889c6fec6ac12', '2027-01-01 06:51:33.209458', '2027-01-01 06:51:33.209458', NULL);
INSERT INTO silver.payments VALUES (2, 20.50, NULL, '2027-01-01 06:51:32.932462', '2027-01-01 06:51:32.932484', 'b10be1d702030be225c3a64bca107d8ec849279acac618635bea4417ef8166fa', '2027-01-01 06:51:33.209458', '2027-01-01 06:51:33.209458', NULL);
INSERT INTO silver.payments VALUES (3, 30.00, NULL, '2027-01-01 06:51:33.600728', '2027-01-01 06:51:33.600805', 'bb4fcb275e32000fddb31f2d1a0d8e2a10070a34127c5d196999ef59e03ceb8e', '2027-01-01 06:51:33.935415', '2027-01-01 06:51:33.935415', 'CHF');
INSERT INTO silver.prices VALUES (1, 1.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2027-01-01 06:51:32.716603', '96a127e607ab80cfe0989561c5380273fd85e1f5d05a3a290cb4dd33691caca5', '2027-01-01 06:51:33.110623', '2027-01-01 06:51:33.110623');
INSERT INTO silver.prices VALUES (2, 2.5, false, NULL, '2026-01-03 00:00:00', '2027-01-01 06:51:33.442917', 'd8acaafde74392290938777cac6093d2bc48742a9f695d4d66e0d19a12875179', '2027-01-01 06:51:33.110623', '2027-01-01 06:51:33.766433');
INSERT INTO silver.prices__history VALUES (1, 1.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', NULL, true, '2026-01-01 00:00:00', '2027-01-01 06:51:32.716603', '20260101.jsonl', 1);
INSERT INTO silver.prices__history VALUES (2, 2.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-01-03 00:00:00', false, '2026-01-01 00:00:00', '2027-01-01 06:51:32.716603', '20260101.jsonl', 2);
INSERT INTO silver.prices__history VALUES (2, 2.5, false, NULL, '2026-01-03 00:00:00', NULL, true, '2026-01-03 00:00:00', '2027-01-01 06:51:33.442917', '20260103.csv', 2);
INSERT INTO silver.prices__history VALUES (3, 3.25, true, '2025-12-31 17:00:00-07', '2026-01-01 00:00:00', '2026-01-03 00:00:00', false, '2026-01-01 00:00:00', '2027-01-01 06:51:32.716603', '20260101.jsonl', 3);
INSERT INTO silver.prices__superseded VALUES (3, NULL, NULL, NULL, '2026-01-03 00:00:00', '2027-01-01 06:51:33.442917', '20260103.csv', NULL, 1, 1);
INSERT INTO silver.products VALUES (1, 'Sencha', 0.100, '2027-01-01 06:51:32.943408', '2027-01-01 06:51:32.943423', 'ca9c1cb12a65a4b9b7a9601bb930b4388c22e20b0375237e7a27c1ac70016d7e', '2027-01-01 06:51:33.22485', '2027-01-01 06:51:33.22485');
INSERT INTO silver.products VALUES (3, 'Maté', NULL, '2027-01-01 06:51:32.943408', '2027-01-01 06:51:32.943423', 'a6a85ddc3bcce6423c5efffb4466d6e75f0f54502aae32f2c8cba6832031108e', '2027-01-01 06:51:33.22485', '2027-01-01 06:51:33.22485');
INSERT INTO silver.products VALUES (2, 'Assam', 0.500, '2027-01-01 06:51:33.610211', '2027-01-01 06:51:33.610199', 'dbe5f735ba2a6c402758958b99d7b8a746660ab28ec80a9f74328adab7b15a46', '2027-01-01 06:51:33.22485', '2027-01-01 06:51:33.975096');
INSERT INTO silver.products__deleted VALUES (4, '2027-01-01 06:51:33.610211', '2027-01-01 06:51:33.610199', 'ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff');
INSERT INTO silver.stock VALUES (1, 'A', 5, '2026-01-01 00:00:00', '2027-01-01 06:51:32.806199', '1d8f817db4fc61e6f9a9df4a0bdf7405ea5d6e1b81675fa9e8017a5f8b000d65', '2027-01-01 06:51:33.154739', '2027-01-01 06:51:33.154739');
INSERT INTO silver.stock VALUES (2, 'B', 7, '2026-01-01 00:00:00', '2027-01-01 06:51:32.806199', '0dd32e52879a2dc0321dfbf06ad43472fe64ddfecfedc6dac3ed6dd682454051', '2027-01-01 06:51:33.154739', '2027-01-01 06:51:33.154739');
INSERT INTO silver.stock__rejects VALUES ('3', 'C', '5000', '2026-01-01 00:00:00', '2027-01-01 06:51:32.806199', '20260101.csv', 3, 'quantity', '5000', 'fails the rule plausible', '02f1955b7fc42cdf40b918de7a1f60e0064095c4a4a1e0e139cee196961b9f2d-1', 0, '20270101T065133-e7c68aab', '2027-01-01 06:51:33.154739', NULL, NULL);
INSERT INTO silver.suppliers VALUES (1, '''Acme''', '2026-01-01 00:00:00', '2027-01-01 06:51:32.851008', '264b0e5a4a18d9667406a5a298cc5924b8a8f2d50f9580bf45d143fdf2b6a1d8', '2027-01-01 06:51:33.17835', '2027-01-01 06:51:33.17835');
INSERT INTO silver.suppliers VALUES (2, 'Bolt', '2026-01-01 00:00:00', '2027-01-01 06:51:32.851008', 'd642734aa41d4970dc5e3679524e93f3bbc232f3b58f7f41779213a3035684a3', '2027-01-01 06:51:33.17835', '2027-01-01 06:51:33.17835');
INSERT INTO silver.teams VALUES (1, 'Zürich', 10.50, 0.1, '2025-12-31 17:00:00-07', '["Zoë"]', '2027-01-01 06:51:33.011661', '2027-01-01 06:51:33.013647', 'd49ef4446860e529cb5a2f8637d620d5970dca4d23711dbe91fbc22b4878c2a5', '2027-01-01 06:51:33.259946', '2027-01-01 06:51:33.259946');
INSERT INTO silver.teams VALUES (2, 'The "B" team', 7.00, 1e-07, '2026-01-01 17:00:00-07', NULL, '2027-01-01 06:51:33.011661', '2027-01-01 06:51:33.013647', '52d4a3b5a7e59ec8a649dc65f6d9224bdc849663e197a95a4b37d319397feb81', '2027-01-01 06:51:33.259946', '2027-01-01 06:51:33.259946');
INSERT INTO silver.teams VALUES (3, 'Night', 0.00, NULL, '2026-01-02 17:00:00-07', '{"lead":"Max","size":2}', '2027-01-01 06:51:33.011661', '2027-01-01 06:51:33.013647', 'a690f2efd8b7dd5111f35179c97389fe7b8a4e486765130e5fee9b9f61d029f6', '2027-01-01 06:51:33.259946', '2027-01-01 06:51:33.259946');
INSERT INTO silver.tickets VALUES (1, 1, 'Späte Lieferung', 'nobody', '2027-01-01 06:51:32.956438', '2027-01-01 06:51:32.958522', '03f707536f6455999f1fbe84c17eb92ac8dd4f54f3cd2abfe9e2d5fcc4796d5c', '2027-01-01 06:51:33.242649', '2027-01-01 06:51:33.242649');
INSERT INTO silver.tickets VALUES (2, 2, NULL, 'Ann', '2027-01-01 06:51:32.956438', '2027-01-01 06:51:32.958522', '86891924c5b27a6a3c30b9ad7ff52bea9d6f7722d15e8fd5a77279b3344dc3a0', '2027-01-01 06:51:33.242649', '2027-01-01 06:51:33.242649');
INSERT INTO silver.tickets VALUES (3, 3, 'Refund', NULL, '2027-01-01 06:51:33.627851', '2027-01-01 06:51:33.629285', 'b9e43f3d41c60d9f1f614cdae2ed0da7bb33fc35770215f5389caf5e023f8e7b', '2027-01-01 06:51:34.009698', '2027-01-01 06:51:34.009698');
CREATE INDEX clicks__watermark ON bronze.clicks USING btree (audit__update_timestamp);
CREATE INDEX customers__key ON bronze.customers USING btree (id);
CREATE INDEX customers__watermark ON bronze.customers USING btree (audit__update_timestamp);
CREATE INDEX payments__key ON bronze.payments USING btree (id);
CREATE INDEX payments__watermark ON bronze.payments USING btree (audit__update_timestamp);
CREATE INDEX prices__watermark ON bronze.prices USING btree (audit__update_timestamp);
CREATE INDEX products__key ON bronze.products USING btree (id);
CREATE INDEX products__watermark ON bronze.products USING btree (audit__update_timestamp);
CREATE INDEX shop_orders__watermark ON bronze.shop_orders USING btree (audit__update_timestamp);
CREATE INDEX stock__watermark ON bronze.stock USING btree (audit__update_timestamp);
CREATE INDEX suppliers__watermark ON bronze.suppliers USING btree (audit__update_timestamp);
CREATE INDEX teams__watermark ON bronze.teams USING btree (audit__update_timestamp);
CREATE INDEX tickets__watermark ON bronze.tickets USING btree (audit__update_timestamp);
CREATE INDEX web_orders__watermark ON bronze.web_orders USING btree (audit__update_timestamp);
CREATE UNIQUE INDEX job_state__key ON etl.job_state USING btree (table_name);
CREATE INDEX loaded_files__key ON etl.loaded_files USING btree (table_name, loaded_at);
CREATE UNIQUE INDEX locks__key ON etl.locks USING btree (table_name);
CREATE UNIQUE INDEX clicks__key ON silver.clicks USING btree (id);
CREATE UNIQUE INDEX customers__key ON silver.customers USING btree (id);
CREATE INDEX orders__deleted__key ON silver.orders__deleted USING btree (id);
CREATE INDEX orders__history__key ON silver.orders__history USING btree (id);
CREATE UNIQUE INDEX orders__key ON silver.orders USING btree (id);
CREATE INDEX orders__superseded__key ON silver.orders__superseded USING btree (id);
CREATE UNIQUE INDEX payments__key ON silver.payments USING btree (id);
CREATE INDEX prices__history__key ON silver.prices__history USING btree (id);
CREATE UNIQUE INDEX prices__key ON silver.prices USING btree (id);
CREATE INDEX prices__superseded__key ON silver.prices__superseded USING btree (id);
CREATE INDEX products__deleted__key ON silver.products__deleted USING btree (id);
CREATE UNIQUE INDEX products__key ON silver.products USING btree (id);
CREATE UNIQUE INDEX stock__key ON silver.stock USING btree (id);
CREATE UNIQUE INDEX suppliers__key ON silver.suppliers USING btree (id);
CREATE UNIQUE INDEX teams__key ON silver.teams USING btree (id);
CREATE UNIQUE INDEX tickets__key ON silver.tickets USING btree (id);
