//! Where REST differs from stock's. `docs/rest.md` has the same list.

use crate::fixture::Exception::{self, Field, Value};

pub const EXCEPTIONS: &[Exception] = &[
    Value(
        r"/(elapsedTime|remainingTimeInSeconds|memorySeconds|vcoreSeconds|dateTime|lastHealthUpdate)$|/resourceSecondsMap/entry.*/value$",
        "a time",
    ),
    Value(r"^GET .*/expiryTime$", "a time"),
    Value(r"/\w+(BuildVersion|BuiltOn)$", "it names ryarn's build"),
    Value(r"/(message|diagnostics?|diagnosticsInfo)$", "the wording is our own"),
    Field(r"/RemoteException/message$", "ryarn always says why"),
    Value(
        r"/resourceInformation\[\S+\]/m..imumAllocation$",
        "stock's depend on where a Java object came from",
    ),
    Field(r"/health/lastRunDetails", "a heartbeat's counts are not kept"),
    Value(r"/(schedulerBusy|\w+EventQueueSize)$", "a figure of the process"),
    Value(r"/amMaxResources/", "stock's is as of when it last tried to start an AM"),
    Value(r"get-rm-node-labels.*<DEFAULT_PARTITION>", "stock's default partition has no nodes"),
    Value(
        r"/appattempt_\w+\?user.name=mallory.* status 503/403$",
        "403, where stock makes 503 of it",
    ),
    Value(r#"(/state \S+ \{\}|"soon".*) => status 503/400$"#, "400, where stock's own code fails"),
    Value(
        r"&first.* (status 202/200|location)$",
        "a kill is done when it is answered, so 200 and not 202",
    ),
    Value(
        r"/queue\[root\.(eng|flex|auto)\].*/(amLimit|userAmLimit|AMResourceLimit|userAMResourceLimit|userResourceLimit)/",
        "stock's limits are as of when it last needed them; root.default's are fresh",
    ),
    Value(r"\[last-allocation\]/containerId$", "stock notes a grant before it has an id"),
    Value(r"\[application/xml\].* status 500/404$", "404, where stock fails to write that in XML"),
    Value(r"/resource .* => /resourceInfo/", "stock may answer before the new size holds"),
];
