-- The schema and the functions of format 1, as released. Never change this file.

-- Whoever manages the database may have made the schema, and left it empty.
DO $$ BEGIN
    IF to_regnamespace('perdure') IS NULL THEN CREATE SCHEMA perdure; END IF;
END $$;

-- One row. Every later format must keep this table and its comment, so that this one can refuse it by name.
CREATE TABLE perdure.meta (
    format_version integer NOT NULL,
    partitions     integer NOT NULL,
    secret         bytea   NOT NULL DEFAULT sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()))
);
COMMENT ON TABLE perdure.meta IS 'Perdure store';

-- A commit holds its member's row FOR KEY SHARE. The unique index makes the epoch part of that key:
-- so a claim or an expulsion waits for the commit, and a renewal does not.
CREATE TABLE perdure.members (
    name        text PRIMARY KEY,
    epoch       bigint NOT NULL UNIQUE,
    term        bigint NOT NULL,
    address     text   NOT NULL,
    host        text   NOT NULL,
    certificate bytea  NOT NULL,
    partitions  integer[]   NOT NULL,
    expires     timestamptz NOT NULL,
    -- A term ends with the server's process. A promoted standby may lack commits that the member remembers.
    server_start timestamptz NOT NULL DEFAULT pg_postmaster_start_time()
);

-- Room on each page lets a run's record change without a new index entry.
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
-- Functions keep their plans, which a client behind a pooler cannot. Their settings leave the planner
-- only the index, or a plan made for an empty table would go on reading all of a full one.

CREATE FUNCTION perdure.be_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

-- Only the changed keys may exist already: a plain insert takes half the work.
CREATE FUNCTION perdure.commit(
    member text, member_epoch bigint, changed_keys bytea[], changed_values bytea[],
    record_keys bytea[], record_values bytea[], records_gone bytea[],
    task_keys  bytea[], task_values  bytea[], tasks_gone  bytea[], task_partitions  integer[],
    timer_keys bytea[], timer_values bytea[], timers_gone bytea[], timer_partitions integer[],
    post_keys  bytea[], post_values  bytea[], posts_gone  bytea[], post_partitions  integer[]
) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM FROM perdure.members WHERE name = member AND epoch = member_epoch AND server_start = pg_postmaster_start_time() FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE 'epoch % of % has ended', member_epoch, member USING ERRCODE = 'PD001';
    END IF;
    PERFORM perdure.be_durable();

    IF records_gone IS NOT NULL THEN DELETE FROM perdure.records WHERE key = ANY (records_gone); END IF;
    IF tasks_gone   IS NOT NULL THEN DELETE FROM perdure.tasks   WHERE key = ANY (tasks_gone);   END IF;
    IF timers_gone  IS NOT NULL THEN DELETE FROM perdure.timers  WHERE key = ANY (timers_gone);  END IF;
    IF posts_gone   IS NOT NULL THEN DELETE FROM perdure.posts   WHERE key = ANY (posts_gone);   END IF;

    IF changed_keys IS NOT NULL THEN
        INSERT INTO perdure.records SELECT unnest(changed_keys), unnest(changed_values)
        ON CONFLICT (key) DO UPDATE SET value = excluded.value;
    END IF;
    IF record_keys IS NOT NULL THEN
        INSERT INTO perdure.records SELECT unnest(record_keys), unnest(record_values);
    END IF;
    IF task_keys IS NOT NULL THEN
        INSERT INTO perdure.tasks SELECT unnest(task_keys), unnest(task_partitions), unnest(task_values);
    END IF;
    IF timer_keys IS NOT NULL THEN
        INSERT INTO perdure.timers SELECT unnest(timer_keys), unnest(timer_partitions), unnest(timer_values);
    END IF;
    IF post_keys IS NOT NULL THEN
        INSERT INTO perdure.posts SELECT unnest(post_keys), unnest(post_partitions), unnest(post_values);
    END IF;
END $$;

CREATE FUNCTION perdure.has_epoch(member text, member_epoch bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM perdure.members WHERE name = member AND epoch = member_epoch AND server_start = pg_postmaster_start_time());
END $$;

-- Returns the records that exist, with NULL for a value above most_bytes.
CREATE FUNCTION perdure.look_up(keys bytea[], most_bytes bigint) RETURNS TABLE (key bytea, value bytea) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT r.key, CASE WHEN octet_length(r.value) <= most_bytes THEN r.value END
    FROM perdure.records r WHERE r.key = ANY (keys);
END $$;

-- Returns some ranges, in one snapshot, up to the row that reaches either amount. NULL stands for all partitions.
CREATE FUNCTION perdure.scan(lows bytea[], highs bytea[], partitions integer[], reversed boolean, enough_rows bigint, enough_bytes bigint)
RETURNS TABLE (key bytea, value bytea) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    found_rows refcursor;
    low bytea;
    high bytea;
BEGIN
    FOR i IN 1 .. cardinality(lows) LOOP
        low := lows[i];
        high := highs[i];
        IF reversed THEN
            OPEN found_rows NO SCROLL FOR SELECT e.key, e.value FROM perdure.entries e
            WHERE e.key >= low AND e.key < high AND (e.partition = ANY (partitions) OR e.partition IS NULL OR partitions IS NULL) ORDER BY e.key DESC;
        ELSIF low >= 'o' AND high <= 'p' THEN -- nodes look for posts all the time, so this spares them the other tables
            OPEN found_rows NO SCROLL FOR SELECT p.key, p.value FROM perdure.posts p
            WHERE p.key >= low AND p.key < high AND (p.partition = ANY (partitions) OR partitions IS NULL) ORDER BY p.key;
        ELSE
            OPEN found_rows NO SCROLL FOR SELECT e.key, e.value FROM perdure.entries e
            WHERE e.key >= low AND e.key < high AND (e.partition = ANY (partitions) OR e.partition IS NULL OR partitions IS NULL) ORDER BY e.key;
        END IF;
        WHILE enough_rows > 0 AND enough_bytes > 0 LOOP
            FETCH found_rows INTO key, value;
            EXIT WHEN NOT FOUND;
            RETURN NEXT;
            enough_rows := enough_rows - 1;
            enough_bytes := enough_bytes - octet_length(value);
        END LOOP;
        CLOSE found_rows;
    END LOOP;
END $$;
-- A node sends each transaction whole. So one that has locked a member, and has long been waiting for
-- its client, belongs to a node that froze or was cut off. Ending it rolls it back.
CREATE FUNCTION perdure.end_stalled() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_terminate_backend(a.pid, 500) FROM pg_stat_activity a
    WHERE a.datname = current_database() AND pg_has_role(a.usesysid, 'USAGE')
        AND a.wait_event_type = 'Client' AND a.xact_start < clock_timestamp() - interval '200 ms'
        AND a.pid IN (SELECT pid FROM pg_locks WHERE mode <> 'AccessShareLock'
            AND relation IN ('perdure.members'::regclass, 'perdure.meta'::regclass));
END $$;

CREATE FUNCTION perdure.claim(
    member text, member_address text, member_host text, member_certificate bytea, member_term bigint, wanted integer[],
    lease_ms bigint, counter_key bytea, epoch_shift integer
) RETURNS SETOF perdure.members LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
DECLARE
    new_epoch bigint;
    granted   integer[];
BEGIN
    PERFORM perdure.be_durable();
    PERFORM FROM perdure.meta FOR UPDATE; -- one claim at a time
    PERFORM FROM perdure.members WHERE name = member AND term = member_term AND server_start = pg_postmaster_start_time() FOR UPDATE;
    IF member_term <> 0 AND NOT FOUND THEN
        RAISE 'term % of % has ended', member_term, member USING ERRCODE = 'PD001';
    END IF;

    SELECT ('x' || encode(value, 'hex'))::bit(64)::bigint >> epoch_shift INTO new_epoch FROM perdure.records WHERE key = counter_key;
    new_epoch := coalesce(new_epoch, 0) + 1;
    INSERT INTO perdure.records VALUES (counter_key, int8send(((new_epoch + 1) << epoch_shift) - 1))
    ON CONFLICT (key) DO UPDATE SET value = excluded.value;

    granted := ARRAY(SELECT unnest(wanted) EXCEPT SELECT unnest(partitions) FROM perdure.members WHERE name <> member ORDER BY 1);
    RETURN QUERY INSERT INTO perdure.members
    VALUES (member, new_epoch, coalesce(nullif(member_term, 0), new_epoch), member_address, member_host, member_certificate,
        granted, clock_timestamp() + lease_ms * interval '1 ms')
    ON CONFLICT (name) DO UPDATE SET (epoch, term, address, host, certificate, partitions, expires, server_start) =
        (excluded.epoch, excluded.term, excluded.address, excluded.host, excluded.certificate, excluded.partitions, excluded.expires, excluded.server_start)
    RETURNING *;
END $$;

CREATE FUNCTION perdure.renew(member text, lease_ms bigint) RETURNS void LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
DECLARE
    lease  interval := lease_ms * interval '1 ms';
    moment timestamptz := clock_timestamp();
BEGIN
    PERFORM perdure.be_durable();
    UPDATE perdure.members SET expires = moment + lease WHERE name = member;

    -- Nobody could renew while the server was down.
    IF moment >= pg_postmaster_start_time() + lease AND EXISTS (SELECT FROM perdure.members WHERE expires <= moment) THEN
        PERFORM perdure.end_stalled();
        -- A member whose last commit is still running is left to a later renewal.
        DELETE FROM perdure.members WHERE name IN (SELECT name FROM perdure.members WHERE expires <= moment FOR UPDATE SKIP LOCKED);
    END IF;
END $$;

CREATE FUNCTION perdure.expel(member text) RETURNS void LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
BEGIN
    PERFORM perdure.be_durable();
    DELETE FROM perdure.members WHERE name = member;
END $$;

INSERT INTO perdure.meta VALUES (1, 4);
