CREATE TABLE async_core_calls (
    id          integer PRIMARY KEY AUTOINCREMENT,
    namespace   text    NOT NULL DEFAULT 'default',
    function    text    NOT NULL,
    arguments   text    NOT NULL DEFAULT '{}',
    summary     text,
    key         text,
    part        integer NOT NULL DEFAULT 0,
    line        text,
    turn        integer NOT NULL DEFAULT 0,
    made_at     integer NOT NULL DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000000 AS integer)),
    run_at      integer NOT NULL DEFAULT (CAST((julianday('now') - 2440587.5) * 86400000000 AS integer))
                        CHECK (typeof(run_at) = 'integer'),
    claim       integer,
    lease_until integer,
    started_at  integer,
    attempts    integer NOT NULL DEFAULT 0,
    crashes     integer NOT NULL DEFAULT 0,
    alone       boolean NOT NULL DEFAULT false,
    cancelled   boolean NOT NULL DEFAULT false,
    done        integer,
    total       integer,
    errors      text
);
CREATE TABLE async_core_ended (
    id        integer PRIMARY KEY,
    namespace text    NOT NULL,
    function  text    NOT NULL,
    arguments text,
    summary   text,
    key       text,
    part      integer NOT NULL,
    line      text,
    ended_at  integer NOT NULL,
    outcome   text    NOT NULL,
    dead      boolean NOT NULL,
    result    text,
    attempts  integer NOT NULL,
    done      integer,
    total     integer,
    errors    text
);
CREATE INDEX async_core_calls_ready ON async_core_calls (namespace, function, alone, run_at)
    WHERE claim IS NULL AND (line IS NULL OR turn = 2);
CREATE INDEX async_core_calls_leases ON async_core_calls (namespace, lease_until) WHERE lease_until IS NOT NULL;
CREATE UNIQUE INDEX async_core_calls_keys ON async_core_calls (namespace, key, part) WHERE key IS NOT NULL;
CREATE INDEX async_core_calls_lines ON async_core_calls (namespace, line, turn DESC) WHERE line IS NOT NULL;
CREATE INDEX async_core_calls_arrivals ON async_core_calls (namespace, (id + 0)) WHERE line IS NOT NULL AND turn = 0;
CREATE INDEX async_core_ended_keys ON async_core_ended (namespace, key) WHERE key IS NOT NULL;
CREATE INDEX async_core_ended_dead ON async_core_ended (namespace) WHERE dead;
CREATE INDEX async_core_ended_functions ON async_core_ended (namespace, function, id, ended_at) WHERE dead;
CREATE INDEX async_core_ended_ages ON async_core_ended (namespace, (key IS NULL), ended_at) WHERE NOT dead;
CREATE TABLE async_core_durable (format integer NOT NULL, id text NOT NULL);
INSERT INTO async_core_durable VALUES (1, hex(randomblob(16)));
