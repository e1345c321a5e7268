//! The page and the error pages as they are reached beyond `localhost`.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use async_core::{Trigger, web};
use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use tests::{Process, eventually};

use crate::browser::{Browser, ENTER, HOST, part};
use crate::rig::{Folder, Server, TOKEN, app_with};

/// nginx, which ends TLS and serves `/ops` as `/admin/jobs`. It does not pass `Host` on.
struct Proxy {
    port: u16,
    _nginx: Process,
    _folder: Folder,
}

impl Proxy {
    fn before(server: &Server) -> Self {
        let (folder, origin) = (Folder::empty(), &server.origin);
        let request =
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=shop.test -keyout key.pem -out cert.pem";
        let mut openssl = Command::new("openssl");
        let made = openssl
            .args(request.split(' '))
            .current_dir(folder.path(""))
            .output();
        assert!(made.unwrap().status.success());
        let free = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let folders = folders.map(|it| format!("{it}_temp_path {it};")).concat();
        let config = format!(
            "daemon off; master_process off; pid pid; events {{}}
            http {{
                access_log off; {folders}
                server {{
                    listen {free} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
                    location /admin/jobs {{ proxy_pass {origin}/ops; }}
                }}
            }}"
        );
        std::fs::write(folder.path("nginx.conf"), config).unwrap();
        let mut nginx = Command::new("/usr/sbin/nginx");
        nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]);
        let nginx = Process::spawn(nginx.arg(folder.path("")));
        eventually("nginx listens", || TcpStream::connect(free).is_ok());
        Self {
            port: free.port(),
            _nginx: nginx,
            _folder: folder,
        }
    }
}

fn operate_through_https(host: &str, open: fn(&str) -> Browser) {
    let app = app_with("executors.default.core_size = 2");
    let job = app.schedule("sync", Trigger::cron("@daily"), || Err::<(), _>("down"));
    let (job, server) = (job.unwrap(), Server::of(&app));
    let proxy = Proxy::before(&server);
    let page = format!("https://{host}:{}/admin/jobs", proxy.port);
    let browser = open(&format!("{page}#token={TOKEN}"));
    browser.sees("#link", "Live");
    assert_eq!(browser.eval("location.href"), page);

    browser.double_click(&part("sync", "pause"));
    browser.sees("#findings", "1 paused job");
    browser.press(&part("sync", "run"), ENTER);
    browser.sees("#failures", "down");
    browser.press(&part("default", "resize"), ENTER);
    browser.fill("[name=core_size]", &format!("5{ENTER}"));
    browser.sees(&part("default", "size"), "core 5");
    browser.press(&part("sync", "history"), ENTER);
    browser.sees("#runs", "down");
    assert_eq!((job.status().paused, job.status().runs), (true, 1));
}

#[test]
#[ignore = "needs Debian's chromium, chromium-driver, nginx-light and openssl"]
fn chromium_operates_behind_an_https_proxy() {
    operate_through_https(HOST, Browser::open);
}

#[test]
#[ignore = "needs Debian's firefox-esr, nginx-light and openssl"]
fn firefox_operates_behind_an_https_proxy() {
    operate_through_https("127.0.0.1", Browser::firefox);
}

#[test]
#[ignore = "needs Debian's chromium and chromium-driver"]
fn over_plain_http_a_fetch_gets_json_and_a_visit_the_page() {
    let gone = async || web::Error::public(StatusCode::GONE, "Gone.");
    let routes = Router::new()
        .route("/gone", get(gone))
        .route("/", get(async || "shop"));
    let server = Server::new(routes.layer(web::ErrorLayer::new()));
    let origin = server.origin.replace("127.0.0.1", HOST);
    let browser = Browser::open(&origin);
    assert_eq!(browser.eval("isSecureContext"), false);
    assert_eq!(
        browser.eval("fetch('/gone').then((it) => it.json())")["msg"],
        "Gone."
    );
    browser.go(&format!("{origin}/gone"));
    assert_eq!(browser.eval("document.contentType"), "text/html");
}
