//! Reading and decoding a request's body, within a limit.

use std::io::{self, Read};

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header::CONTENT_ENCODING},
};
use bytes::Bytes;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use futures_util::TryStreamExt;

use super::refusal::Refusal;

/// Before decoding, and after.
const MAX_BYTES: usize = 256 << 20;

fn too_large() -> Refusal {
    let reason = "the request is over the limit of 256 MiB";
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
}

fn unreadable(error: impl std::fmt::Display) -> Refusal {
    let reason = format!("the request's body cannot be read: {error}");
    Refusal::new(StatusCode::BAD_REQUEST, reason)
}

pub(super) async fn read(body: Body) -> Result<Bytes, Refusal> {
    let declared = body.size_hint().lower();
    if declared > MAX_BYTES as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(declared as usize);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.try_next().await.map_err(unreadable)? {
        if bytes.len() + chunk.len() > MAX_BYTES {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes.into())
}

pub(super) async fn decoded(body: Bytes, headers: &HeaderMap) -> Result<Bytes, Refusal> {
    let Some(encoding) = headers.get(CONTENT_ENCODING) else {
        return Ok(body);
    };
    let encoding = String::from_utf8_lossy(encoding.as_bytes()).to_lowercase();
    let decoding = tokio::task::spawn_blocking(move || decode(body, encoding.trim()));
    decoding.await.map_err(unreadable)?
}

fn decode(body: Bytes, encoding: &str) -> Result<Bytes, Refusal> {
    let decoder: Box<dyn Read> = match encoding {
        "" | "identity" => return Ok(body),
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&body[..])),
        "deflate" => Box::new(ZlibDecoder::new(&body[..])),
        "br" => Box::new(brotli_decompressor::Decompressor::new(&body[..], 1 << 16)),
        "zstd" => Box::new(zstd::Decoder::with_buffer(&body[..]).map_err(unreadable)?),
        _ => {
            let reason = "only gzip, deflate, br and zstd requests can be decoded";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason));
        }
    };
    let mut bytes = Vec::new();
    io::copy(&mut decoder.take(MAX_BYTES as u64 + 1), &mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_BYTES {
        return Err(too_large());
    }
    Ok(bytes.into())
}
