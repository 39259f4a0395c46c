/// The static build's own allocator asks the kernel for each larger block, which was most of a `build --check`.
/// mimalloc is faster on large inputs, but adds a fifth to every hook.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    mwa::main()
}
