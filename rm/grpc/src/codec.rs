//! Requests and responses as bytes: the services decode and encode them, with their own limits.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use axum::body::Body;
use bytes::{Buf, BufMut, Bytes};
use futures_util::StreamExt;
use hadoop_proto::crowd::Place;
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};

/// A flag for compression, and the length.
const PREFIX_BYTES: usize = 5;
const PATIENCE: Duration = Duration::from_secs(60);

/// Leaves messages as they are.
#[derive(Clone, Copy)]
pub(crate) struct Raw;

/// A whole request body. tonic would reserve as much memory as its prefix claims, and could not
/// count it in `place`.
pub(crate) async fn read(body: Body, most_bytes: usize, mut place: Place) -> Result<Body, Status> {
    let (mut parts, mut whole) = (body.into_data_stream(), Vec::new());
    let read = poll_fn(|cx| {
        while let Poll::Ready(part) = parts.poll_next_unpin(cx) {
            match part {
                Some(Ok(part)) => whole.extend_from_slice(&part),
                Some(Err(error)) => return Poll::Ready(Err(Status::cancelled(error.to_string()))),
                None => return Poll::Ready(Ok(())),
            }
            if claimed(&whole).max(whole.len()) > most_bytes + PREFIX_BYTES {
                let fault = format!("a request can have at most {most_bytes} bytes");
                return Poll::Ready(Err(Status::resource_exhausted(fault)));
            }
        }
        match place.hold(whole.len(), cx.waker()) {
            Ok(()) => Poll::Pending,
            Err(error) => Poll::Ready(Err(Status::resource_exhausted(error.to_string()))),
        }
    });
    let late =
        |_| Status::deadline_exceeded(format!("the request took over {PATIENCE:?} to arrive"));
    tokio::time::timeout(PATIENCE, read).await.map_err(late)??;
    if claimed(&whole) != whole.len() {
        return Err(Status::invalid_argument("the request is not one whole message"));
    }
    Ok(whole.into())
}

/// The size of the first message with its prefix.
fn claimed(start: &[u8]) -> usize {
    let length = start.first_chunk().map_or(0, |&[_, a, b, c, d]| u32::from_be_bytes([a, b, c, d]));
    PREFIX_BYTES + length as usize
}

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use hadoop_proto::crowd::Crowd;
    use tonic::Code;

    use super::*;

    #[tokio::test]
    async fn a_body_is_one_message_within_the_limit() {
        let crowd = Crowd::new("calls".into(), 1, 1, Arc::default());
        for (body, expected) in [
            (&b"\0\0\0\0\0"[..], Code::Ok),
            (b"\0\0\0\0\x03abc", Code::Ok),
            (b"", Code::InvalidArgument),
            (b"\0\0\0\0\x03ab", Code::InvalidArgument),
            (b"\0\0\0\0\x01ab", Code::InvalidArgument),
            (b"\0\0\0\0\x04", Code::ResourceExhausted),
            (b"\0\xff\xff\xff\xff", Code::ResourceExhausted),
        ] {
            let outcome = read(body.into(), 3, crowd.place()).await;
            assert_eq!(outcome.map_or_else(|status| status.code(), |_| Code::Ok), expected);
        }
    }
}
