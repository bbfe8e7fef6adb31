-- This file runs only when a store is created. Make each change to it in upgradeSQL too.

-- Whoever manages the database may have made the schema, and left it empty.
DO $$ BEGIN
    IF to_regnamespace('perdure') IS NULL THEN CREATE SCHEMA perdure; END IF;
END $$;

-- One row. Every later format must keep this table and its comment, so that this build can report its version.
CREATE TABLE perdure.meta (
    format_version integer NOT NULL,
    partitions     integer NOT NULL,
    secret         bytea   NOT NULL DEFAULT sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()))
);
COMMENT ON TABLE perdure.meta IS 'Perdure store';

-- A commit holds its member's row FOR KEY SHARE. The unique index makes the epoch part of that key:
-- so a claim or a removal waits for the commit, and a renewal does not.
CREATE TABLE perdure.members (
    name        text PRIMARY KEY,
    epoch       bigint NOT NULL UNIQUE,
    term        bigint NOT NULL,
    address     text   NOT NULL,
    host        text   NOT NULL,
    certificate bytea  NOT NULL,
    partitions  integer[]   NOT NULL,
    expires     timestamptz NOT NULL,
    -- The column term is the incarnation. It ends when the server restarts, because a promoted standby may lack
    -- commits that the member has cached.
    server_start timestamptz NOT NULL DEFAULT pg_postmaster_start_time()
);

-- Free space on each page allows HOT updates of a run's record, which need no new index entry.
CREATE TABLE perdure.records (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (fillfactor = 90);

CREATE TABLE perdure.tasks  (key bytea PRIMARY KEY, partition integer NOT NULL, value bytea NOT NULL);
CREATE TABLE perdure.timers (key bytea PRIMARY KEY, partition integer NOT NULL, value bytea NOT NULL);
CREATE TABLE perdure.posts  (key bytea PRIMARY KEY, partition integer NOT NULL, value bytea NOT NULL);

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['records', 'tasks', 'timers', 'posts'] LOOP
        -- Vacuum early, and fast enough to keep up. Giving pages back would lock out commits, which soon need them again.
        EXECUTE format('ALTER TABLE perdure.%I ALTER value SET STATISTICS 0, SET (vacuum_truncate = false,
            autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_limit = 2000,
            toast.vacuum_truncate = false, toast.autovacuum_vacuum_scale_factor = 0.05, toast.autovacuum_vacuum_cost_limit = 2000)', name);
        BEGIN
            EXECUTE format('ALTER TABLE perdure.%I ALTER value SET COMPRESSION lz4', name);
        EXCEPTION WHEN feature_not_supported THEN -- the server was built without it
        END;
    END LOOP;
END $$;

CREATE VIEW perdure.entries AS
    SELECT key, NULL::integer AS partition, value FROM perdure.records
    UNION ALL SELECT key, partition, value FROM perdure.tasks
    UNION ALL SELECT key, partition, value FROM perdure.timers
    UNION ALL SELECT key, partition, value FROM perdure.posts;
