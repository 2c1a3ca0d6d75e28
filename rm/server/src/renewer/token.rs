//! The tokens that a submission brings.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use hadoop_proto::Message;
use hadoop_proto::common::TokenProto;
use hadoop_proto::token::{Credentials, HdfsIdentifier, kind, tokens_conf};
use ryarn_cluster::keep_end;
use ryarn_conf::{FileSystem, HdfsKeys};

use crate::wire::tokens::claimed_token;

/// Of one application, those that we would renew.
const MOST_TOKENS: usize = 1000;
/// Of one of them: identifier, password and service.
const MOST_TOKEN_BYTES: usize = 64 << 10;
/// The most kinds that one line of the log names.
const MOST_KINDS: usize = 20;
/// No ResourceManager renews these, so they are not worth a line in the log.
const NEVER_RENEWED: [&str; 5] =
    [kind::AMRM, kind::NM, kind::CLIENT_TO_AM, "mapreduce.job", "Localizer"];

/// A token that we can renew.
pub struct Token {
    pub proto: TokenProto,
    /// `None` for one of our own.
    pub file_system: Option<FileSystem>,
    pub owner: String,
    /// When it ends, however often it is renewed.
    pub max_ms: u64,
}

/// What a submission's credentials mean for the renewer.
#[derive(Default)]
pub struct Holdings {
    pub tokens: Vec<Arc<Token>>,
    /// Even one that has no renewer, and so is not among `tokens`.
    pub has_hdfs_token: bool,
    /// Whether its tokens are to be cancelled when it ends.
    pub cancels: bool,
    /// The kinds that we cannot renew.
    pub foreign_kinds: BTreeSet<String>,
}

/// `ApplicationSubmissionContextProto`, for what it says about tokens.
#[derive(prost::Message)]
#[prost(skip_debug)]
struct Context {
    #[prost(message, tag = "5")]
    launch: Option<Launch>,
    #[prost(bool, optional, tag = "6")]
    cancel_tokens_when_complete: Option<bool>,
}

#[derive(prost::Message)]
#[prost(skip_debug)]
struct Launch {
    #[prost(bytes = "bytes", tag = "2")]
    tokens: Bytes,
    #[prost(bytes = "bytes", tag = "8")]
    tokens_conf: Bytes,
}

impl Holdings {
    /// Also gives the first fault. The tokens that have none are read all the same, because a
    /// recovered application runs on whatever is wrong.
    pub fn read(context: Bytes, site: &HdfsKeys) -> (Self, Result<(), String>) {
        let mut holdings = Self::default();
        let result = holdings.add_all(context, site);
        (holdings, result)
    }

    fn add_all(&mut self, context: Bytes, site: &HdfsKeys) -> Result<(), String> {
        let context = Context::decode(context).map_err(|error| error.to_string())?;
        self.cancels = context.cancel_tokens_when_complete.unwrap_or(true);
        let launch = context.launch.unwrap_or_default();
        let credentials = Credentials::decode(&launch.tokens).map_err(|error| error.to_string())?;
        let own_keys = tokens_conf(&launch.tokens_conf).map_err(|error| error.to_string())?;
        let (keys, mut result) = (site.clone().with(own_keys), Ok(()));
        for (_alias, token) in &credentials.tokens {
            let added = self.add(token, &keys).map_err(|fault| {
                format!("Failed to renew token: {} for {}: {fault}", token.kind, service(token))
            });
            result = result.and(added);
        }
        result
    }

    fn add(&mut self, proto: &TokenProto, keys: &HdfsKeys) -> Result<(), String> {
        let token = match proto.kind.as_str() {
            kind::HDFS_DELEGATION => {
                self.has_hdfs_token = true;
                Token::of_hdfs(proto, || keys.of_service(&proto.service))?
            }
            kind::RM_DELEGATION => Token::own(proto)?,
            other => {
                if !NEVER_RENEWED.contains(&other) && self.foreign_kinds.len() < MOST_KINDS {
                    self.foreign_kinds.insert(other.chars().take(100).collect());
                }
                None
            }
        };
        if token.is_some() && self.tokens.len() == MOST_TOKENS {
            return Err(format!("an application can have {MOST_TOKENS} tokens to renew"));
        }
        self.tokens.extend(token.map(Arc::new));
        Ok(())
    }
}

impl Token {
    /// `None` if it has no renewer, which is how a client says that it is not to be renewed.
    pub fn of_hdfs(
        proto: &TokenProto,
        file_system: impl FnOnce() -> Result<FileSystem, String>,
    ) -> Result<Option<Self>, String> {
        let HdfsIdentifier { owner, renewer, max_ms, .. } =
            HdfsIdentifier::decode(&proto.identifier).map_err(|error| error.to_string())?;
        if renewer.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { proto: kept(proto)?, file_system: Some(file_system()?), owner, max_ms }))
    }

    fn own(proto: &TokenProto) -> Result<Option<Self>, String> {
        let claim = claimed_token(&proto.identifier).map_err(|error| error.message)?;
        if claim.renewer.is_empty() {
            return Ok(None);
        }
        let (owner, max_ms) = (claim.owner.to_string(), claim.max_ms);
        Ok(Some(Self { proto: kept(proto)?, file_system: None, owner, max_ms }))
    }
}

/// Says which it is, and nothing that would help to use it.
impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let owner = keep_end(&self.owner, 200);
        write!(f, "{} of {owner:?} for {}", self.proto.kind, service(&self.proto))
    }
}

fn service(token: &TokenProto) -> String {
    format!("{:?}", keep_end(&token.service, 200))
}

/// A copy that does not hold on to the rest of the credentials.
fn kept(token: &TokenProto) -> Result<TokenProto, String> {
    if token.encoded_len() > MOST_TOKEN_BYTES {
        return Err(format!("a token can have {MOST_TOKEN_BYTES} bytes"));
    }
    let [identifier, password] =
        [&token.identifier, &token.password].map(|bytes| Bytes::copy_from_slice(bytes));
    Ok(TokenProto { identifier, password, ..token.clone() })
}
