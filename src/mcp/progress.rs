//! Tells the client how a call is going.

use std::time::Duration;

use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::events::{Activity, Progress, Throttle};

/// Clients give up after a minute without news.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// Returns when the sender is dropped.
pub(super) async fn report_progress(
    mut steps: UnboundedReceiver<Progress>,
    mcp: &RequestContext<RoleServer>,
) {
    let Some(token) = mcp.meta.get_progress_token() else {
        while steps.recv().await.is_some() {}
        return;
    };
    let mut throttle = Throttle::default();
    let mut notice = ProgressNotificationParam::new(token, 0.0);
    let mut reported = f64::NEG_INFINITY;
    loop {
        match tokio::time::timeout(HEARTBEAT, steps.recv()).await {
            Ok(None) => return,
            Ok(Some(step)) => {
                let Some(message) = throttle.line_for(step) else {
                    continue;
                };
                notice.message = Some(message);
                notice.progress = step.done as f64;
                // Progress must grow, so a download counts as part of the first picture.
                match step.activity {
                    Activity::DownloadingOcr => notice.progress /= (step.total + 1) as f64,
                    Activity::Reading => notice.total = Some(step.total as f64),
                    Activity::ListingFiles => {}
                }
            }
            Err(_) => notice.progress = reported.max(0.0) + 1e-6,
        }
        if notice.progress > reported {
            reported = notice.progress;
            let _ = mcp.peer.notify_progress(notice.clone()).await;
        }
    }
}
