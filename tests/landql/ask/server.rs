//! A chat server on loopback that answers as it is told.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use landql::llm::ChatEndpoint;
use serde_json::{Value, json};

pub const KEY: &str = "sk-test-0123456789";

/// White space, which JSON allows in front of a reply.
pub const PAUSE: &str = "\t";

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// It gives the responses in turn, and then the last again. An empty one is never sent,
    /// and a [`PAUSE`] in one is a twentieth of a second's silence.
    pub fn new(responses: &[String]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let responses = responses.to_vec();
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = requests.clone();
        std::thread::spawn(move || {
            for (turn, stream) in listener.incoming().enumerate() {
                let mut stream = BufReader::new(stream.unwrap());
                let mut request = String::new();
                while stream.read_line(&mut request).unwrap() > 2 {}
                let length = request
                    .to_lowercase()
                    .split("content-length: ")
                    .nth(1)
                    .map_or(0, |rest| rest.lines().next().unwrap().parse().unwrap());
                stream.by_ref().take(length).read_to_string(&mut request).unwrap();
                seen.lock().unwrap().push(request);
                // The client may have gone by now.
                let _ = match &responses[turn.min(responses.len() - 1)][..] {
                    "" => stream.read_to_end(&mut Vec::new()).map(drop),
                    response => response.split_inclusive(PAUSE).try_for_each(|part| {
                        stream.get_mut().write_all(part.as_bytes())?;
                        if part.ends_with(PAUSE) {
                            std::thread::sleep(Duration::from_millis(50));
                        }
                        Ok(())
                    }),
                };
            }
        });

        Self { url, requests }
    }

    pub fn model(&self) -> ChatEndpoint {
        ChatEndpoint::new(&self.url, "m").with_key(KEY)
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn response(status: u16, header: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} X\r\n{header}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub fn saying(content: impl Into<Value>, finish: &str) -> String {
    let message = json!({"role": "assistant", "content": content.into()});
    choosing(json!({"message": message, "finish_reason": finish}))
}

pub fn choosing(choice: Value) -> String {
    response(200, "", &json!({"choices": [choice]}).to_string())
}
