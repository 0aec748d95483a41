export interface StartOptions {
  /** Samples for each second of CPU time, from 1 to 10000. The default is 1000. */
  rate?: number;
  /** Keeps only this many of the last milliseconds. A recording never keeps more than 64 MiB. */
  keepMs?: number;
  /** Also follows HTTP requests, as `skink record --requests` does. */
  requests?: boolean;
  /** Also samples allocations, as `skink record --alloc` does. */
  alloc?: boolean;
}

export interface ProfileOptions extends StartOptions {
  /** Where to save the profile. The default is `profile.json.gz`. */
  output?: string;
}

/**
 * Starts sampling, and discards the last recording. The options of the first call hold for the life of the process.
 *
 * Under `skink record` it samples this process even if the recording is paused, discards nothing, and ignores its options.
 */
export function start(options?: StartOptions): void;

/** Stops sampling. What was recorded stays until the next `start`. Under `skink record`, that decides again whether to sample. */
export function stop(): void;

/** Saves what has been recorded so far, and returns the file's absolute path. It blocks the calling thread meanwhile. */
export function save(file?: string): string;

/** Calls `start`, runs `work` until its result has settled, and calls `stop` and `save`. It does so even if `work` fails. */
export function profile<T>(work: () => T, options?: ProfileOptions): T;

/**
 * Gives these tags to the samples of `work`, and of all that it starts: across awaits, callbacks and the thread pool. They are added
 * to the tags of an outer call. There may be 16, and a key or a value is cut at 125 bytes. Without a recording, it only runs `work`.
 */
export function withTags<T>(tags: Readonly<Record<string, string | number | boolean | undefined>>, work: () => T): T;

/** Adds a marker at this moment. Without a recording, it does nothing. */
export function mark(name: string, detail?: string): void;
