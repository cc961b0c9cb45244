//! The `landql` command.

fn main() -> std::process::ExitCode {
    landql::cli::main(std::env::args_os(), &[]).into()
}
