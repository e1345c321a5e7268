-- $1 is the namespace, $2 the newest format that may be written over, and $3 a new row's. The
-- arrays have an element for each job, in the order of `wire.rs`. A read has no revision, and a
-- write with no history leaves that as it is.
WITH clock AS (
    SELECT (extract(epoch FROM statement_timestamp()) * 1000000)::bigint AS now
), asked AS (
    SELECT * FROM unnest(
        $4, $5::bigint[], $6::bigint[], $7::bigint[], $8::int[], $9::bigint[], $10::bigint[],
        $11::bigint[], $12, $13::bigint[], $14::boolean[], $15::boolean[], $16, $17::bigint[],
        $18::bigint[], $19::bigint[], $20::bigint[], $21::bigint[], $22::bigint[],
        $23::bigint[], $24::bigint[], $25::bigint[], $26, $27
    ) WITH ORDINALITY AS a (
        job, revision, not_before, lease, from_now, forgotten, tick,
        delay_from, replica, run, held, wanted, schedules, since,
        until, attempt, attempt_tick, attempt_missed, described_run,
        paused, resumed, succeeded, claim, history, place
    )
), seen AS MATERIALIZED (
    -- LIMIT keeps this one look-up by key for each job, however stale the table's statistics are.
    SELECT a.place, j.* FROM asked a, LATERAL (
        SELECT * FROM async_core_jobs WHERE namespace = $1 AND job = a.job LIMIT 1
    ) j
), written AS (
    INSERT INTO async_core_jobs AS j (
        namespace, job, format, revision, lease_until, tick, delay_from, replica, run, held, wanted,
        forgotten, schedules, since, until, attempt, attempt_tick, attempt_missed, described_run,
        paused, resumed, succeeded, claim, history
    )
    SELECT $1, a.job, $3, greatest(a.revision + 1, now), a.lease + now * a.from_now,
        a.tick, a.delay_from, a.replica, a.run, a.held, a.wanted, a.forgotten,
        a.schedules, a.since, a.until, a.attempt, a.attempt_tick, a.attempt_missed, a.described_run,
        a.paused, a.resumed, a.succeeded, a.claim, a.history
    FROM clock, asked a LEFT JOIN seen s USING (place)
    WHERE a.revision = coalesce(s.revision, 0) AND a.not_before <= now AND coalesce(s.format, $2) <= $2
    -- Every replica locks rows in this order, so none can deadlock.
    ORDER BY a.job
    ON CONFLICT (namespace, job) DO UPDATE SET
        revision = excluded.revision, lease_until = excluded.lease_until, tick = excluded.tick,
        delay_from = excluded.delay_from, replica = excluded.replica, run = excluded.run,
        held = excluded.held, wanted = excluded.wanted, forgotten = excluded.forgotten,
        schedules = excluded.schedules, since = excluded.since, until = excluded.until,
        attempt = excluded.attempt, attempt_tick = excluded.attempt_tick,
        attempt_missed = excluded.attempt_missed, described_run = excluded.described_run,
        paused = excluded.paused, resumed = excluded.resumed, succeeded = excluded.succeeded,
        claim = excluded.claim, history = coalesce(excluded.history, j.history)
    -- Under the row's lock, `j` is its latest version, while this statement's own reads see its
    -- snapshot. They differ if another replica has got in between.
    WHERE j.revision = (SELECT revision FROM async_core_jobs WHERE namespace = $1 AND job = excluded.job)
    RETURNING job, revision, lease_until
)
SELECT now, w.job IS NOT NULL AS written, CASE
    WHEN w.job IS NOT NULL THEN ARRAY[$3, w.revision, w.lease_until]::text[]
    ELSE ARRAY[
        s.format, s.revision, s.lease_until, s.forgotten, s.tick, s.delay_from, s.replica, s.run,
        s.held::int, s.wanted::int, s.schedules, s.since, s.until, s.attempt, s.attempt_tick,
        s.attempt_missed, s.described_run, s.paused, s.resumed, s.succeeded, s.claim, s.history
    ]::text[]
END AS fields
FROM clock, asked a LEFT JOIN seen s USING (place) LEFT JOIN written w ON w.job = a.job
ORDER BY place
