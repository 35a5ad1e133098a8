fn main() -> std::process::ExitCode {
    pi_vision::cli::main()
}
