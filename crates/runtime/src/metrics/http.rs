//! As much HTTP/1.1 as a scraper or a health check needs: one GET or HEAD for each connection.

use std::io::{self, ErrorKind};
use std::time::Duration;

use httparse::{EMPTY_HEADER, Request};

use crate::wire::{Stream, within};

const MAX_HEAD_LEN: usize = 8 << 10;
const MAX_HEADERS: usize = 64;
/// For the whole of a request's head, and again for the whole of the response.
const TRANSFER_PATIENCE: Duration = Duration::from_secs(10);
/// Closing a socket that has unread input may destroy the response, so the rest of a refused
/// request is read for this long.
const LINGER: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub(super) enum Status {
    Ok,
    BadRequest,
    NotFound,
    MethodNotAllowed,
    HeadTooLarge,
    Unavailable,
}

impl Status {
    fn line(self) -> &'static str {
        match self {
            Self::Ok => "200 OK",
            Self::BadRequest => "400 Bad Request",
            Self::NotFound => "404 Not Found",
            Self::MethodNotAllowed => "405 Method Not Allowed",
            Self::HeadTooLarge => "431 Request Header Fields Too Large",
            Self::Unavailable => "503 Service Unavailable",
        }
    }
}

pub(super) struct Response {
    pub status: Status,
    pub content_type: &'static str,
    pub body: String,
}

impl Response {
    pub fn plain(status: Status, line: &str) -> Self {
        Self { status, content_type: "text/plain; charset=utf-8", body: format!("{line}\n") }
    }

    async fn send(self, stream: &Stream, with_body: bool) -> io::Result<()> {
        let text = format!(
            "HTTP/1.1 {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
             Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n\
             \r\n{}",
            self.status.line(),
            self.content_type,
            self.body.len(),
            if with_body { &self.body } else { "" }
        );
        within(TRANSFER_PATIENCE, stream.write_all(text.as_bytes())).await
    }
}

struct Ask {
    path: String,
    with_body: bool,
}

/// Reads a request, and answers it with what `page` gives for its path.
pub(super) async fn serve(
    stream: &Stream,
    page: impl AsyncFnOnce(&str) -> Response,
) -> io::Result<()> {
    let mut buffer = vec![0; MAX_HEAD_LEN];
    match within(TRANSFER_PATIENCE, read_head(stream, &mut buffer)).await? {
        Ok(ask) => page(&ask.path).await.send(stream, ask.with_body).await,
        Err(refusal) => {
            refusal.send(stream, true).await?;
            let drain = async {
                while stream.read(&mut buffer).await? > 0 {}
                Ok(())
            };
            within(LINGER, drain).await
        }
    }
}

async fn read_head(stream: &Stream, buffer: &mut [u8]) -> io::Result<Result<Ask, Response>> {
    let mut len = 0;
    loop {
        match stream.read(&mut buffer[len..]).await? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            count => len += count,
        }
        if let Some(outcome) = parse(&buffer[..len]).transpose() {
            return Ok(outcome);
        }
    }
}

/// Gives `None` if more is needed.
fn parse(head: &[u8]) -> Result<Option<Ask>, Response> {
    let mut headers = [EMPTY_HEADER; MAX_HEADERS];
    let mut request = Request::new(&mut headers);
    let refuse = |status, line| Err(Response::plain(status, line));
    match (request.parse(head), request.method) {
        (Ok(status), _) if status.is_partial() && head.len() < MAX_HEAD_LEN => Ok(None),
        (Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders), _) => {
            refuse(Status::HeadTooLarge, "the request's head is too large")
        }
        (Err(_), _) => refuse(Status::BadRequest, "this is the metrics port: it speaks plain HTTP"),
        (Ok(_), Some(method @ ("GET" | "HEAD"))) => {
            let path = path_of(request.path.unwrap_or_default()).into();
            Ok(Some(Ask { path, with_body: method == "GET" }))
        }
        (Ok(_), _) => refuse(Status::MethodNotAllowed, "only GET and HEAD are served"),
    }
}

/// A request's target without its query, and without the host that a proxy's client puts first.
fn path_of(target: &str) -> &str {
    let target = target.split('?').next().unwrap_or(target);
    let absolute = target.strip_prefix("http://");
    absolute.and_then(|rest| Some(&rest[rest.find('/')?..])).unwrap_or(target)
}
