CREATE TABLE IF NOT EXISTS async_core_jobs (
    namespace   text    NOT NULL,
    job         text    NOT NULL,
    format      integer NOT NULL,
    revision    bigint  NOT NULL,
    lease_until bigint  NOT NULL,
    tick        bigint  NOT NULL,
    delay_from  bigint,
    replica     text,
    run         bigint  NOT NULL,
    held        boolean NOT NULL,
    wanted      boolean NOT NULL,
    PRIMARY KEY (namespace, job)
);
ALTER TABLE async_core_jobs
    ADD COLUMN IF NOT EXISTS forgotten      bigint,
    ADD COLUMN IF NOT EXISTS schedules      text,
    ADD COLUMN IF NOT EXISTS since          bigint,
    ADD COLUMN IF NOT EXISTS until          bigint,
    ADD COLUMN IF NOT EXISTS attempt        bigint,
    ADD COLUMN IF NOT EXISTS attempt_tick   bigint,
    ADD COLUMN IF NOT EXISTS attempt_missed bigint,
    ADD COLUMN IF NOT EXISTS described_run  bigint;
