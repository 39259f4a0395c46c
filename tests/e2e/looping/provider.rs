//! A provider that has faults: it stands before the scripted model, and rewords that model's errors.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::lab::{Lab, Step, api_error, computed};

/// The whole response that takes the place of the next errors.
#[derive(Clone, Default)]
pub struct Provider(Arc<Mutex<String>>);

impl Provider {
    pub fn before(lab: &mut Lab) -> Self {
        let (provider, listener) = (Self::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let model = lab.env["http_proxy"].to_str().unwrap().to_owned();
        let own = format!("http://{}", listener.local_addr().unwrap());
        for file in [".config/opencode/opencode.json", ".codex/config.toml"].map(|file| lab.home.join(file)) {
            if file.exists() {
                lab.write(&file, lab.read(&file).replace(&model, &own));
            }
        }
        lab.set_env("ANTHROPIC_BASE_URL", own);
        lab.set_env("CLAUDE_CODE_MAX_RETRIES", "0");
        let relay = provider.clone();
        std::thread::spawn(move || {
            for harness in listener.incoming().flatten() {
                let Ok(model) = TcpStream::connect(model.trim_start_matches("http://")) else { return };
                relay.clone().pass_on(harness, model);
            }
        });
        provider
    }

    /// It resets in a few seconds.
    pub fn usage_cap(&self) -> Step {
        self.fault(429, || {
            let message = "The usage limit has been reached. Please try again in 2s.";
            json!({"type": "usage_limit_reached", "message": message, "resets_at": Timestamp::now().as_second() + 2})
        })
    }

    pub fn overload(&self) -> Step {
        self.fault(529, || json!({"type": "overloaded_error", "message": "Overloaded"}))
    }

    pub fn expired_login(&self) -> Step {
        self.fault(401, || json!({"type": "authentication_error", "message": "OAuth token has expired."}))
    }

    fn fault(&self, status: u16, error: fn() -> Value) -> Step {
        let response = self.0.clone();
        computed(move |_| {
            let body = json!({"type": "error", "error": error()}).to_string();
            // The header only hurries a harness through its own retries.
            *response.lock().unwrap() = format!(
                "HTTP/1.1 {status} Fault\r\ncontent-type: application/json\r\nretry-after-ms: 10\r\n\
                 connection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
            api_error()
        })
    }

    fn pass_on(self, mut harness: TcpStream, mut model: TcpStream) {
        let (mut requests, mut to_model) = (harness.try_clone().unwrap(), model.try_clone().unwrap());
        for stream in [&harness, &model] {
            stream.set_nodelay(true).unwrap();
        }
        std::thread::spawn(move || {
            std::io::copy(&mut requests, &mut to_model).ok();
            to_model.shutdown(Shutdown::Both).ok();
        });
        std::thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(count @ 1..) = model.read(&mut chunk) {
                if chunk[..count].starts_with(b"HTTP/1.1 400") {
                    harness.write_all(self.0.lock().unwrap().as_bytes()).ok();
                    break;
                }
                harness.write_all(&chunk[..count]).ok();
            }
            harness.shutdown(Shutdown::Write).ok();
        });
    }
}
