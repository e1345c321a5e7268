ALTER TABLE async_core_jobs
    ADD COLUMN IF NOT EXISTS forgotten      bigint,
    ADD COLUMN IF NOT EXISTS schedules      text,
    ADD COLUMN IF NOT EXISTS since          bigint,
    ADD COLUMN IF NOT EXISTS until          bigint,
    ADD COLUMN IF NOT EXISTS attempt        bigint,
    ADD COLUMN IF NOT EXISTS attempt_tick   bigint,
    ADD COLUMN IF NOT EXISTS attempt_missed bigint,
    ADD COLUMN IF NOT EXISTS described_run  bigint;
