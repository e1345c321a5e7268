-- $1 is the namespace and $2 the format. The arrays have an element for each job, and a job that
-- is only read has no revision.
WITH clock AS (
    SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint AS now
), asked AS (
    SELECT * FROM unnest($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) WITH ORDINALITY
        AS a (job, revision, not_before, lease, from_now, tick, delay_from, replica, run, held, wanted, place)
), seen AS MATERIALIZED (
    -- LIMIT keeps this one look-up by key for each job, however stale the table's statistics are.
    SELECT a.place, j.* FROM asked a, LATERAL (
        SELECT * FROM async_core_jobs WHERE namespace = $1 AND job = a.job LIMIT 1
    ) j
), written AS (
    INSERT INTO async_core_jobs AS j
        (namespace, job, format, revision, lease_until, tick, delay_from, replica, run, held, wanted)
    SELECT $1, a.job, $2, greatest(a.revision + 1, now), a.lease + now * a.from_now::int,
        a.tick, a.delay_from, a.replica, a.run, a.held, a.wanted
    FROM clock, asked a LEFT JOIN seen s USING (place)
    WHERE a.revision = coalesce(s.revision, 0) AND a.not_before <= now AND coalesce(s.format, $2) = $2
    -- Every replica locks rows in this order, so none can deadlock.
    ORDER BY a.job
    ON CONFLICT (namespace, job) DO UPDATE SET
        revision = excluded.revision, lease_until = excluded.lease_until, tick = excluded.tick,
        delay_from = excluded.delay_from, replica = excluded.replica, run = excluded.run,
        held = excluded.held, wanted = excluded.wanted
    -- Under the row's lock, `j` is its latest version, while this statement's own reads see its
    -- snapshot. They differ if another replica has got in between.
    WHERE j.revision = (SELECT revision FROM async_core_jobs WHERE namespace = $1 AND job = excluded.job)
    RETURNING job, revision, lease_until
)
SELECT now, w.job IS NOT NULL AS written, s.format,
    coalesce(w.revision, s.revision) AS revision, coalesce(w.lease_until, s.lease_until) AS lease_until,
    s.tick, s.delay_from, s.replica, s.run, s.held, s.wanted
FROM clock, asked a LEFT JOIN seen s USING (place) LEFT JOIN written w ON w.job = a.job
ORDER BY place
