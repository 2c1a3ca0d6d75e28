//! The figures of the process, the loop, the store and the RPC ports.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hadoop_proto::ipc::server::Traffic;
use ryarn_server::Vitals;
use ryarn_server::logs::line_counts;

use super::Sheet;
use crate::Site;
use crate::process::Process;

pub(super) fn write(sheet: &mut Sheet, site: &Site) {
    let (serving, vitals) = (site.serving(), Arc::clone(&site.stages.borrow().vitals));
    let version = [("version", env!("CARGO_PKG_VERSION"))];
    sheet.gauge("ryarn_build_info", "Always 1", &version, 1.0);
    sheet.gauge("ryarn_active", "1 on the active, 0 on a standby", &[], serving.is_some().into());
    let waiting = serving.map_or(0, |serving| serving.core.waiting_calls());
    sheet.gauge("ryarn_loop_waiting_calls", "Calls in the loop's inbox", &[], waiting as f64);
    write_loop(sheet, &vitals);
    vitals.ports().iter().for_each(|(port, traffic)| write_port(sheet, &port.to_string(), traffic));
    write_process(sheet, &Process::read());
}

fn write_loop(sheet: &mut Sheet, vitals: &Vitals) {
    let help = "How late the loop's thread comes to work that is due";
    sheet.histogram("ryarn_loop_lag_seconds", help, &[], &vitals.loop_lag);
    let help = "Time that the loop's thread has worked";
    sheet.seconds("ryarn_loop_busy_seconds_total", help, vitals.busy().as_secs_f64());
    let help = "The part of that time which went to HTTP";
    sheet.seconds("ryarn_loop_http_seconds_total", help, vitals.http_busy().as_secs_f64());
    let help = "From a record's leaving the core until it is known to be stored";
    sheet.histogram("ryarn_store_write_seconds", help, &[], &vitals.store_writes);
    let pending = vitals.pending_writes.load(Relaxed) as f64;
    sheet.gauge("ryarn_store_pending_writes", "Records that are not stored yet", &[], pending);
}

fn write_port(sheet: &mut Sheet, port: &str, traffic: &Traffic) {
    let own = ("port", port);
    for (method, timings) in traffic.methods.iter().filter(|(_, timings)| timings.count() > 0) {
        let help = "From a request's arrival until its reply is ready";
        sheet.histogram("ryarn_rpc_seconds", help, &[own, ("method", method)], timings);
    }
    let open = traffic.open_connections.load(Relaxed) as f64;
    sheet.gauge("ryarn_rpc_connections", "Open connections", &[own], open);
    for (direction, bytes) in [("received", &traffic.received_bytes), ("sent", &traffic.sent_bytes)]
    {
        let labels = [own, ("direction", direction)];
        sheet.counter("ryarn_rpc_bytes_total", "Bytes of frames", &labels, bytes.load(Relaxed));
    }
    for (step, count) in [
        ("authentication", &traffic.authentication_failures),
        ("authorization", &traffic.authorization_failures),
    ] {
        let (help, labels) = ("Connections that were refused", [own, ("step", step)]);
        sheet.counter("ryarn_rpc_refusals_total", help, &labels, count.load(Relaxed));
    }
    let help = "Stalled connections that were closed to make room";
    sheet.counter("ryarn_rpc_evictions_total", help, &[own], traffic.evictions.load(Relaxed));
}

fn write_process(sheet: &mut Sheet, process: &Process) {
    sheet.seconds("process_cpu_seconds_total", "Processor time", process.cpu_seconds);
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Memory in use", process.resident_bytes as f64),
        ("process_virtual_memory_bytes", "Address space in use", process.virtual_bytes as f64),
        ("process_threads", "Threads", process.threads as f64),
        ("process_open_fds", "Open files and sockets", process.open_files as f64),
        ("process_max_fds", "The limit on those", process.most_files as f64),
        ("process_start_time_seconds", "When it started, since 1970", process.started_s),
    ] {
        sheet.gauge(name, help, &[], value);
    }
    for (level, lines) in ["error", "warn", "info"].into_iter().zip(line_counts()) {
        sheet.counter("ryarn_log_lines_total", "Lines of the log", &[("level", level)], lines);
    }
}
