//! The `landql` command.

/// glibc gives large buffers back to the system at once, and faulting them in again can take half of a
/// query's time.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    landql::trace::print_spans_if_asked();
    landql::cli::main(std::env::args_os(), &[]).into()
}
