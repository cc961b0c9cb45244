//! The `landql` command.

fn main() -> std::process::ExitCode {
    landql::trace::print_spans_if_asked();
    landql::cli::main(std::env::args_os(), &[]).into()
}
