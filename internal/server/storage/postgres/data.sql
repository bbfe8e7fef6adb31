-- Functions cache their plans, which a client behind a pooler cannot do. Their settings force index scans.
-- Otherwise a plan that was made for an empty table would keep scanning the table sequentially as it grows.

CREATE OR REPLACE FUNCTION perdure.be_durable() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $$;

-- Only changed_keys may exist already. The other keys use a plain insert, which costs half as much as an upsert.
CREATE OR REPLACE FUNCTION perdure.commit(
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

CREATE OR REPLACE FUNCTION perdure.has_epoch(member text, member_epoch bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM perdure.members WHERE name = member AND epoch = member_epoch AND server_start = pg_postmaster_start_time());
END $$;

-- Returns the records that exist, with NULL for a value above most_bytes.
CREATE OR REPLACE FUNCTION perdure.look_up(keys bytea[], most_bytes bigint) RETURNS TABLE (key bytea, value bytea) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT r.key, CASE WHEN octet_length(r.value) <= most_bytes THEN r.value END
    FROM perdure.records r WHERE r.key = ANY (keys);
END $$;

-- Returns the rows of the ranges [lows[i], highs[i]) from one snapshot, up to the row that reaches enough_rows or
-- enough_bytes. If partitions is NULL, it covers all partitions.
CREATE OR REPLACE FUNCTION perdure.scan(lows bytea[], highs bytea[], partitions integer[], reversed boolean, enough_rows bigint, enough_bytes bigint)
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
