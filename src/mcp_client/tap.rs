//! A transport that sees each message before rmcp does. It answers the server's requests, which
//! rmcp leaves unanswered during a handshake, and keeps the discovery, whose cache hint rmcp drops.

use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use rmcp::model::{
    ClientJsonRpcMessage, ClientResult, DiscoverResult, ErrorCode, ErrorData, JsonRpcMessage,
    ServerJsonRpcMessage, ServerRequest, ServerResult,
};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;

type Sending<E> = Pin<Box<dyn Future<Output = Result<(), E>> + Send>>;

pub struct Tap<T: Transport<RoleClient>> {
    inner: T,
    discovered: Arc<OnceLock<DiscoverResult>>,
    /// It is kept here because `receive` may be cancelled at any point.
    answering: Option<Sending<T::Error>>,
}

impl<T: Transport<RoleClient>> Tap<T> {
    pub fn new(inner: T, discovered: &Arc<OnceLock<DiscoverResult>>) -> Tap<T> {
        Tap { inner, discovered: Arc::clone(discovered), answering: None }
    }
}

impl<T: Transport<RoleClient> + 'static> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Some(answering) = &mut self.answering {
                answering.await.ok();
                self.answering = None;
            }
            let message = self.inner.receive().await?;
            if let JsonRpcMessage::Response(response) = &message
                && let ServerResult::DiscoverResult(result) = &response.result
            {
                self.discovered.set(result.clone()).ok();
            }
            let JsonRpcMessage::Request(asked) = message else { return Some(message) };
            let answer = if matches!(asked.request, ServerRequest::PingRequest(_)) {
                JsonRpcMessage::response(ClientResult::empty(()), asked.id)
            } else {
                let why = "watchdeck answers no request but ping";
                let error = ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None);
                JsonRpcMessage::error(error, Some(asked.id))
            };
            self.answering = Some(Box::pin(self.inner.send(answer)));
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.answering = None;
        self.inner.close().await
    }
}
