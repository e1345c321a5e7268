//! Headless Chromium, through chromedriver's WebDriver protocol.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tests::{Process, eventually};

use crate::rig::Http;

pub(crate) const ENTER: &str = "\u{e007}";

pub(crate) struct Browser {
    http: Http,
    session: String,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    pub(crate) fn open(url: &str) -> Self {
        let mut driver = Process::spawn(Command::new("chromedriver").arg("--port=0"));
        let line = driver.await_line("started successfully on port");
        let port = line.trim_end_matches('.').rsplit(' ').next().unwrap();
        let profile = tempfile::tempdir().unwrap();
        let folder = format!("--user-data-dir={}", profile.path().display());
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,1000",
            &folder,
        ];
        // Chromium's sandbox refuses to run as root.
        let user = Command::new("id").arg("-u").output();
        args.extend(
            user.is_ok_and(|id| id.stdout == b"0\n")
                .then_some("--no-sandbox"),
        );
        let wanted = json!({ "goog:chromeOptions": { "args": args } });

        let mut browser = Self {
            http: Http::new(),
            session: format!("http://127.0.0.1:{port}/session"),
            _driver: driver,
            _profile: profile,
        };
        let created = browser.order("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser.go(url);
        browser
    }

    #[track_caller]
    fn order(&self, path: &str, body: Value) -> Value {
        let request = self.http.client.post(format!("{}{path}", self.session));
        let reply = self.http.send(request.json(&body));
        assert_eq!(reply.status, 200, "{path} {body}: {}", reply.text);
        reply.json()["value"].take()
    }

    pub(crate) fn go(&self, url: &str) {
        self.order("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub(crate) fn eval(&self, expression: &str) -> Value {
        let script = format!("return {expression}");
        self.order("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// Waits until the element is visible and its text contains `text`.
    #[track_caller]
    pub(crate) fn sees(&self, selector: &str, text: &str) {
        let element = format!("document.querySelector({selector:?})");
        let shows =
            format!("{element}?.checkVisibility() && {element}.innerText.includes({text:?})");
        eventually(&format!("{selector} shows {text:?}"), || {
            self.eval(&shows) == true
        });
    }

    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.order(
            "/element",
            json!({ "using": "css selector", "value": selector }),
        );
        let id = found["element-6066-11e4-a52e-4f735466cecf"]
            .as_str()
            .unwrap();
        self.order(&format!("/element/{id}/{action}"), body);
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    /// Focuses the element, and presses `keys`.
    #[track_caller]
    pub(crate) fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", json!({ "text": keys }));
    }

    /// Replaces a field's text.
    #[track_caller]
    pub(crate) fn fill(&self, selector: &str, keys: &str) {
        self.act(selector, "clear", json!({}));
        self.press(selector, keys);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing the driver alone would leave Chromium running.
        self.http.send(self.http.client.delete(&self.session));
    }
}
