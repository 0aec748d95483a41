#!/usr/bin/env node
// The package's `skink` command. It replaces this process with the binary, so signals, job control and the exit status
// need no forwarding. It is JavaScript so that it can explain itself on Windows too.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { binaryFolder } = require('./platform.cjs');

/** `skink record` exits with this status when it fails before it runs the command. */
const CANNOT_START = 125;

/**
 * Node.js marks the descriptors that it inherited as close-on-exec. The first that it opens for itself is an epoll
 * instance, so all below that one were inherited, such as a socket from systemd.
 */
function inheritedDescriptorCount() {
  let count = 3;
  const link = () => `/proc/self/fd/${count}`;
  while (fs.existsSync(link()) && !fs.readlinkSync(link()).startsWith('anon_inode:')) count++;
  return count;
}

try {
  const folder = binaryFolder();
  const words = [path.join(folder, 'skink'), ...process.argv.slice(2)];
  const { exec } = require(path.join(folder, 'exec.node'));
  exec(Buffer.from(words.map((word) => `${word}\0`).join('')), inheritedDescriptorCount());
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = CANNOT_START;
}
