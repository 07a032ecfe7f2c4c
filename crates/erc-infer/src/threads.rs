//! The process's thread pools.

/// The number of CPU cores that this process may use.
pub fn count_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Sizes libtorch's and rayon's process-wide pools. Only `main` should call it, before it computes.
pub fn configure_thread_pools(thread_count: usize) {
    tch::set_num_threads(thread_count as i32);
    // It fails only if the pool exists already, and no score depends on the pool's size.
    let _ = rayon::ThreadPoolBuilder::new()
        .num_threads(thread_count)
        .build_global();
}
