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
