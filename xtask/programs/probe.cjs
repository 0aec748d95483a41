// Loaded with --require. As the process exits, writes its peak memory, in KiB, to $PROBE_FILE.
process.on('exit', () => {
  require('node:fs').writeFileSync(process.env.PROBE_FILE, String(process.resourceUsage().maxRSS));
});
