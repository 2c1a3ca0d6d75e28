//! Reading one application, listing many, and counting them.

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_cluster::{
    ApplicationFilter, GetQueue, ListApplicationDetails, ListApplicationStates, ListApplications,
};
use ryarn_conf::SchedulerKind;
use ryarn_server::Rules;

use super::filter::{self, Omitted, Wanted};
use super::{APPLICATION_STATES, find, row};
use crate::rest::{Reply, Rest, RestError, Root, Stream};

/// `/apps/{app}`.
pub async fn one(rest: Rest) -> Reply {
    let (details, omitted) = (find(&rest).await?, Omitted::read(&rest)?);
    let wire = &rest.serving.wire;
    Ok(rest.format.reply(Root::Wrapped("app"), |doc| row::write(doc, wire, &details, omitted)))
}

/// `/apps`, in the order of their ids.
pub async fn all(rest: Rest) -> Reply {
    let (Wanted { filter, limit, final_status }, omitted) =
        (Wanted::read(&rest)?, Omitted::read(&rest)?);
    check_queue(&rest).await?;
    let (format, root) = (rest.format, Root::Wrapped("apps"));
    let Some(filter) = filter else {
        return Ok(format.reply(root, |_| {}));
    };
    let listing = ListApplications { filter: Arc::new(filter), from: None };
    let mut call =
        ListApplicationDetails { listing, most_rows: limit, with_requests: !omitted.requests };
    let fill = async move |mut out: Stream| loop {
        let page = rest.ask(Rules::Applications, call.clone()).await?;
        for details in &page.rows {
            if final_status.is_none_or(|status| status == details.report.final_status) {
                row::write(out.doc.open_item("app"), &rest.serving.wire, details, omitted);
                out.doc.close();
                out.flush().await?;
            }
        }
        call.most_rows -= page.rows.len();
        call.listing.from = page.next;
        if page.next.is_none() || call.most_rows == 0 {
            return Ok(out);
        }
    };
    format.stream(root, fill).await
}

/// `/appstatistics`.
pub async fn statistics(rest: Rest) -> Reply {
    let mut states = filter::states(rest.items("states"))?;
    if states.is_empty() {
        states.extend(APPLICATION_STATES);
    }
    let kinds = rest.items("applicationTypes").into_iter().map(str::to_lowercase);
    let mut filter = ApplicationFilter { kinds: kinds.collect(), ..ApplicationFilter::default() };
    if filter.kinds.len() > 1 {
        return Err(RestError::bad_request("applicationTypes can name one type at most"));
    }
    let kind = filter.kinds.first().cloned().unwrap_or_else(|| "*".into());
    filter.kinds.remove("*");
    let mut listing = ListApplications { filter: Arc::new(filter), from: None };
    let mut counts = BTreeMap::<_, u64>::new();
    loop {
        let page =
            rest.ask(Rules::None, ListApplicationStates { listing: listing.clone() }).await?;
        page.rows.into_iter().for_each(|state| *counts.entry(Some(state)).or_default() += 1);
        listing.from = page.next;
        if page.next.is_none() {
            break;
        }
    }
    Ok(rest.format.reply(Root::Wrapped("appStatInfo"), |doc| {
        doc.list("statItem", states, |doc, (name, state)| {
            let count = counts.get(&state).unwrap_or(&0);
            doc.field("state", name).field("type", &kind).field("count", count);
        });
    }))
}

/// Only the Capacity Scheduler refuses a queue that it does not have.
async fn check_queue(rest: &Rest) -> Result<(), RestError> {
    let is_capacity = rest.serving.wire.settings.scheduler.kind == SchedulerKind::Capacity;
    if let Some(name) = rest.text("queue").filter(|_| is_capacity)
        && rest.ask(Rules::None, GetQueue { name: name.into(), depth: 0 }).await?.is_none()
    {
        return Err(RestError::bad_request(format!("{name:?} names no queue, or more than one")));
    }
    Ok(())
}
