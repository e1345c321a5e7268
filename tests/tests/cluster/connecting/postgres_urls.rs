//! The urls that users have from `psql` and Prisma.

use super::*;
use crate::servers::{Kind, PASSWORD, free_address};

#[test]
#[ignore = "needs Debian's postgresql"]
fn urls_that_work_with_psql_work() {
    let server = Server::prepare(Kind::Postgres);
    let folder = server.path("").display().to_string();
    let server = server.with(&["--fsync=off", "-k", &folder]);
    sql(
        &server,
        r#"CREATE ROLE "me@a b+'\" SUPERUSER LOGIN PASSWORD 'x:y=+é\'"#,
    );
    let (address, ip, port) = (server.address, server.address.ip(), server.address.port());
    let (base, app, closed) = (server.url(), format!("app:{PASSWORD}"), free_address());
    let passwords =
        format!("# note\n*:*:*:other:wrong\n{ip}:{port}:postgres:me@a b+'\\\\:x\\:y=+é\\\\\n");
    fs::write(server.path("entries"), passwords).unwrap();
    output(
        server
            .command("install")
            .args(["-m600", "entries", "passwords"]),
    );
    for url in [
        format!("postgresql://{app}@/postgres?host=./&port={port}"),
        format!("postgresql://{app}@:{port}/postgres?host=./&sslmode=require"),
        format!("postgresql://{app}@{}:{port}/postgres?host=./", closed.ip()),
        format!(
            "postgresql://{app}@{}:{port}/postgres",
            folder.replace('/', "%2F")
        ),
        format!("postgres://{app}@{closed}/other?host={ip}&port={port}&dbname=postgres"),
        format!(
            "postgres://{app}@/postgres?host={},{ip}&port={},{port}",
            closed.ip(),
            closed.port()
        ),
        format!("postgres://{app}@/postgres?hostaddr={ip}&port={port}"),
        format!("postgres://{address}/postgres?user=me@a%20b+%27\\&password=x:y%3D+é\\"),
        format!("postgres://{address}/postgres?user=me@a%20b+%27\\&passfile=./passwords"),
        format!("{base}?application_name=a@b?c&options=-c%20work_mem%3D8MB&"),
        format!("{base}?client_encoding=LATIN1&fallback_application_name=x&gssencmode=disable"),
        format!("{base}?keepalives=1&keepalives_count=3&keepalives_idle=30&connect_timeout=0"),
        format!("{base}?sslcompression=0&sslsni=0&sslrootcert=&krbsrvname=x&%73slmode=prefer"),
        format!("{base}?sslmode=disable&sslcert=./absent&sslrootcert=./absent"),
        format!("{base}?target_session_attrs=primary"),
        format!("{base}?target_session_attrs=prefer-standby"),
    ] {
        assert!(psql_connects(&server, &url), "psql {url}");
        assert_connects(&server, &url);
    }
    for query in ["ssl=true", "requiressl=1", "sslmode=disable&ssl=true"] {
        let url = format!("{base}?{query}");
        assert!(!psql_connects(&server, &url), "psql {url}");
        assert_refused(&server, &url, "does not support TLS");
    }
}

#[test]
#[ignore = "needs Debian's postgresql and pgbouncer"]
fn prismas_schema_holds_the_table_also_behind_a_pooler() {
    let server = Server::start(Kind::PgBouncer);
    let pool =
        "pgbouncer=true&connection_limit=1&pool_timeout=0&socket_timeout=5&statement_cache_size=0";
    sql(&server, r#"CREATE SCHEMA "Shop""#);
    // A table elsewhere on the usual search path must not be taken for the schema's.
    for schema in ["public", "Shop", "made", "a%22%27,%20b%5C;--"] {
        assert_connects(&server, &format!("{}?schema={schema}&{pool}", server.url()));
    }
    let schemas = "SELECT schemaname FROM pg_tables WHERE tablename = 'async_core_jobs' ORDER BY 1";
    assert_eq!(sql(&server, schemas), "Shop\na\"', b\\;--\nmade\npublic");
}

#[test]
#[ignore = "needs Debian's postgresql"]
fn a_role_needs_no_right_beyond_its_schema() {
    let server = Server::start(Kind::Postgres);
    sql(
        &server,
        &format!("CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'"),
    );
    let url = server.url().replace("app:", "plain:") + "?schema=shop";
    assert_refused(&server, &url, "schema \"shop\"");
    sql(&server, "CREATE SCHEMA shop AUTHORIZATION plain");
    assert_connects(&server, &url);
}
