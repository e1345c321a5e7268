ALTER TABLE async_core_jobs
    ADD COLUMN IF NOT EXISTS paused    bigint,
    ADD COLUMN IF NOT EXISTS resumed   bigint,
    ADD COLUMN IF NOT EXISTS succeeded bigint,
    ADD COLUMN IF NOT EXISTS claim     text,
    ADD COLUMN IF NOT EXISTS history   text;
