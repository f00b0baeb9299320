fn main() -> std::process::ExitCode {
    watchdeck::main()
}
