-- A node sends each transaction in one batch. So a transaction that has locked a member, is older than 200 ms and
-- waits for its client belongs to a frozen or partitioned node. Terminating its backend rolls it back.
CREATE OR REPLACE FUNCTION perdure.end_stalled() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_terminate_backend(a.pid, 500) FROM pg_stat_activity a
    WHERE a.datname = current_database() AND pg_has_role(a.usesysid, 'USAGE')
        AND a.wait_event_type = 'Client' AND a.xact_start < clock_timestamp() - interval '200 ms'
        AND a.pid IN (SELECT pid FROM pg_locks WHERE mode <> 'AccessShareLock'
            AND relation IN ('perdure.members'::regclass, 'perdure.meta'::regclass));
END $$;

CREATE OR REPLACE FUNCTION perdure.claim(
    member text, member_address text, member_host text, member_certificate bytea, member_term bigint, wanted integer[],
    lease_ms bigint, counter_key bytea, epoch_shift integer, node_format integer
) RETURNS SETOF perdure.members LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
DECLARE
    new_epoch bigint;
    granted   integer[];
BEGIN
    PERFORM perdure.be_durable();
    PERFORM FROM perdure.meta FOR UPDATE; -- one claim at a time
    PERFORM perdure.require_format(node_format);
    PERFORM set_config('perdure.node_format', node_format::text, true); -- for perdure.check_member_format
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

CREATE OR REPLACE FUNCTION perdure.renew(member text, lease_ms bigint, node_format integer)
RETURNS void LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
DECLARE
    lease  interval := lease_ms * interval '1 ms';
    moment timestamptz := clock_timestamp();
BEGIN
    PERFORM perdure.be_durable();
    UPDATE perdure.members SET expires = moment + lease WHERE name = member;
    PERFORM perdure.require_format(node_format); -- after the update, which waits for an upgrade in progress

    -- Nobody could renew while the server was down.
    IF moment >= pg_postmaster_start_time() + lease AND EXISTS (SELECT FROM perdure.members WHERE expires <= moment) THEN
        PERFORM perdure.end_stalled();
        -- A member whose last commit is still running is left to a later renewal.
        DELETE FROM perdure.members WHERE name IN (SELECT name FROM perdure.members WHERE expires <= moment FOR UPDATE SKIP LOCKED);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION perdure.expel(member text) RETURNS void LANGUAGE plpgsql SET lock_timeout = '250 ms' AS $$
BEGIN
    PERFORM perdure.be_durable();
    DELETE FROM perdure.members WHERE name = member;
END $$;
