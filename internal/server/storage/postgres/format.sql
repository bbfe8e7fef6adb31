-- The fence against nodes of another format. A commit needs its node's row in perdure.members, an upgrade deletes
-- all of those rows, and the functions below keep a node of another format from inserting or renewing one.

CREATE OR REPLACE FUNCTION perdure.require_format(node_format integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    store_format integer := (SELECT format_version FROM perdure.meta);
BEGIN
    IF node_format IS DISTINCT FROM store_format THEN
        RAISE 'this node is fenced: the store has format version % and this node writes format version %; replace it with a Perdure build for format version %',
            store_format, node_format, store_format USING ERRCODE = 'PD002';
    END IF;
END $$;

-- Format 1 nodes call these signatures, which have no node_format. They log the error, and return it to their clients.
CREATE OR REPLACE FUNCTION perdure.claim(
    member text, member_address text, member_host text, member_certificate bytea, member_term bigint, wanted integer[],
    lease_ms bigint, counter_key bytea, epoch_shift integer
) RETURNS SETOF perdure.members LANGUAGE plpgsql AS $$
BEGIN
    PERFORM perdure.require_format(1);
END $$;

CREATE OR REPLACE FUNCTION perdure.renew(member text, lease_ms bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM perdure.require_format(1);
END $$;

-- Replacing a function does not stop a call in progress. A format 1 claim that waits for the upgrade's lock
-- continues in its old body, which checks no format and sets no perdure.node_format. This trigger rejects its row.
CREATE OR REPLACE FUNCTION perdure.check_member_format() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM perdure.require_format(coalesce(nullif(current_setting('perdure.node_format', true), ''), '1')::integer);
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER check_member_format BEFORE INSERT ON perdure.members
FOR EACH ROW EXECUTE FUNCTION perdure.check_member_format();
