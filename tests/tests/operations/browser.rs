//! A headless browser: Chromium through chromedriver, or Firefox through its own Marionette. Neither
//! can resolve a name, but for [`HOST`].

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};
use tempfile::TempDir;
use tests::{PATIENCE, Process};

use crate::rig::{Http, Server, TOKEN};

pub(crate) const ENTER: &str = "\u{e007}";
/// In Chromium, a name for loopback that it does not treat as `localhost`.
pub(crate) const HOST: &str = "shop.test";
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

const FIREFOX_SETTINGS: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
"#;

/// The selector of a part of the row or card that has `key`.
pub(crate) fn part(key: &str, part: &str) -> String {
    format!("[data-key='{key}'] [data-part={part}]")
}

pub(crate) struct Browser {
    link: Link,
    _process: Process,
    _profile: TempDir,
}

enum Link {
    /// With the session's url.
    WebDriver(Http, String),
    Marionette(RefCell<BufReader<TcpStream>>),
}

impl Browser {
    /// Chromium, showing the server's dashboard.
    pub(crate) fn on(server: &Server) -> Self {
        let browser = Self::open(&format!("{}/ops#token={TOKEN}", server.origin));
        browser.sees("#main", "Executors");
        browser
    }

    pub(crate) fn open(url: &str) -> Self {
        let mut driver = Process::spawn(Command::new("chromedriver").arg("--port=0"));
        let line = driver.await_line("started successfully on port");
        let port = line.trim_end_matches('.').rsplit(' ').next().unwrap();
        let profile = tempfile::tempdir().unwrap();
        let folder = format!("--user-data-dir={}", profile.path().display());
        let names = format!(
            "--host-resolver-rules=MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        );
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,1000",
            &folder,
            &names,
        ];
        // Chromium's sandbox refuses to run as root.
        let user = Command::new("id").arg("-u").output();
        args.extend(
            user.is_ok_and(|id| id.stdout == b"0\n")
                .then_some("--no-sandbox"),
        );
        let wanted = json!({ "goog:chromeOptions": { "args": args }, "acceptInsecureCerts": true });
        let (http, sessions) = (Http::new(), format!("http://127.0.0.1:{port}/session"));
        let request = http.client.post(&sessions);
        let created =
            http.send(request.json(&json!({ "capabilities": { "alwaysMatch": wanted } })));
        let id = created.json()["value"]["sessionId"].take();
        let session = format!("{sessions}/{}", id.as_str().expect(&created.text));
        let browser = Self {
            link: Link::WebDriver(http, session),
            _process: driver,
            _profile: profile,
        };
        browser.go(url);
        browser
    }

    pub(crate) fn firefox(url: &str) -> Self {
        let profile = tempfile::tempdir().unwrap();
        std::fs::write(profile.path().join("user.js"), FIREFOX_SETTINGS).unwrap();
        let mut command = Command::new("firefox-esr");
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]);
        let mut firefox = Process::spawn(command.arg(profile.path()).env("HOME", profile.path()));
        let line = firefox.await_line("Listening on port");
        let port: u16 = line.rsplit(' ').next().unwrap().parse().unwrap();
        let mut socket = BufReader::new(TcpStream::connect(("127.0.0.1", port)).unwrap());
        let _greeting = receive(&mut socket);
        let browser = Self {
            link: Link::Marionette(socket.into()),
            _process: firefox,
            _profile: profile,
        };
        browser.order("", "NewSession", json!({ "acceptInsecureCerts": true }));
        browser.go(url);
        browser
    }

    /// Both take the same commands, one by `path` and the other by `name`.
    #[track_caller]
    fn order(&self, path: &str, name: &str, body: Value) -> Value {
        match &self.link {
            Link::WebDriver(http, session) => {
                let reply = http.send(http.client.post(format!("{session}{path}")).json(&body));
                assert_eq!(reply.status, 200, "{path} {body}: {}", reply.text);
                reply.json()["value"].take()
            }
            Link::Marionette(socket) => {
                let socket = &mut *socket.borrow_mut();
                let command = json!([0, 1, format!("WebDriver:{name}"), body]).to_string();
                write!(socket.get_mut(), "{}:{command}", command.len()).unwrap();
                let mut reply = receive(socket);
                assert_eq!(reply[2], Value::Null, "{command}");
                reply[3]["value"].take()
            }
        }
    }

    pub(crate) fn go(&self, url: &str) {
        self.order("/url", "Navigate", json!({ "url": url }));
    }

    pub(crate) fn reload(&self) {
        self.order("/refresh", "Refresh", json!({}));
    }

    /// Chromium only, whose window cannot be as narrow as a phone.
    pub(crate) fn set_screen(&self, width: u32, height: u32) {
        let size =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": size });
        self.order("/goog/cdp/execute", "", command);
    }

    #[track_caller]
    pub(crate) fn eval(&self, expression: &str) -> Value {
        let body = json!({ "script": format!("return {expression}"), "args": [] });
        self.order("/execute/sync", "ExecuteScript", body)
    }

    #[track_caller]
    pub(crate) fn awaits(&self, condition: &str) {
        let began = Instant::now();
        while self.eval(condition) != true {
            if began.elapsed() > PATIENCE {
                let page = self.eval("document.body.innerText");
                panic!("gave up on {condition}\n{}", page.as_str().unwrap());
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    /// Waits until the element is visible and its text contains `text`.
    #[track_caller]
    pub(crate) fn sees(&self, selector: &str, text: &str) {
        let element = format!("document.querySelector({selector:?})");
        self.awaits(&format!(
            "{element}?.checkVisibility() && {element}.innerText.includes({text:?})"
        ));
    }

    #[track_caller]
    pub(crate) fn text(&self, selector: &str) -> String {
        let text = self.eval(&format!("document.querySelector({selector:?}).innerText"));
        text.as_str().unwrap().to_owned()
    }

    /// Waits until it may be used.
    #[track_caller]
    fn find(&self, selector: &str) -> Value {
        let element = format!("document.querySelector({selector:?})");
        self.awaits(&format!(
            "{element}?.checkVisibility() && {element}.ariaDisabled !== 'true'"
        ));
        self.order(
            "/element",
            "FindElement",
            json!({ "using": "css selector", "value": selector }),
        )
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, name: &str, mut body: Value) {
        body["id"] = self.find(selector)[ELEMENT].take();
        let path = format!("/element/{}/{action}", body["id"].as_str().unwrap());
        self.order(&path, name, body);
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) {
        self.act(selector, "click", "ElementClick", json!({}));
    }

    /// Two clicks on one spot, whatever is there by the second.
    #[track_caller]
    pub(crate) fn double_click(&self, selector: &str) {
        let element = self.find(selector);
        self.eval(&format!(
            "document.querySelector({selector:?}).scrollIntoView({{ block: 'center' }})"
        ));
        let [down, up] = ["pointerDown", "pointerUp"].map(|it| json!({ "type": it, "button": 0 }));
        let to = json!({ "type": "pointerMove", "origin": element, "x": 0, "y": 0 });
        let steps = json!([to, down, up, { "type": "pause", "duration": 100 }, down, up]);
        let mouse = json!({ "type": "pointer", "id": "mouse", "actions": steps });
        self.order("/actions", "PerformActions", json!({ "actions": [mouse] }));
    }

    /// Focuses the element, and presses `keys`.
    #[track_caller]
    pub(crate) fn press(&self, selector: &str, keys: &str) {
        self.act(
            selector,
            "value",
            "ElementSendKeys",
            json!({ "text": keys }),
        );
    }

    /// Replaces a field's text.
    #[track_caller]
    pub(crate) fn fill(&self, selector: &str, keys: &str) {
        self.act(selector, "clear", "ElementClear", json!({}));
        self.press(selector, keys);
    }
}

/// A message of Marionette's is its length, a colon, and JSON.
fn receive(socket: &mut BufReader<TcpStream>) -> Value {
    let mut length = Vec::new();
    socket.read_until(b':', &mut length).unwrap();
    let length = String::from_utf8_lossy(&length)
        .trim_end_matches(':')
        .parse();
    serde_json::from_reader(socket.take(length.unwrap())).unwrap()
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing the driver alone would leave Chromium running.
        if let Link::WebDriver(http, session) = &self.link {
            http.send(http.client.delete(session));
        }
    }
}
