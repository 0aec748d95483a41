// Finds the package that has Skink's binary for this machine. Each such package is an optional dependency, which a
// package manager installs only where its `os`, `cpu` and `libc` match.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

/** @type {Record<string, string | undefined>} */
const SYSTEM_NAMES = { darwin: 'macOS', win32: 'Windows' };

/** `process.report` names the C library too, but it can take seconds in a process with many sockets. */
function usesMusl() {
  let maps;
  try {
    maps = fs.readFileSync('/proc/self/maps', 'latin1');
  } catch (cause) {
    throw new Error(`Skink needs /proc, and cannot read it: ${/** @type {Error} */ (cause).message}`, { cause });
  }
  return /\/(ld-musl-|libc\.musl-)[^/\n]*$/m.test(maps);
}

/** Returns the folder with `skink` and `exec.node`. If there is none, this throws an error whose one line says why. */
function binaryFolder() {
  const { platform, arch } = process;
  if (platform !== 'linux') {
    const remedy = platform === 'win32' ? 'WSL 2 or a Linux container' : 'a Linux container or virtual machine';
    throw new Error(`Skink runs only on Linux, and this is ${SYSTEM_NAMES[platform] ?? platform}. Use it in ${remedy}.`);
  }
  if (usesMusl()) {
    throw new Error('Skink needs glibc, and this Node.js uses musl, as on Alpine. Use a glibc image, such as node:slim.');
  }

  /** @type {{ name: string, version: string, optionalDependencies: Record<string, string> }} */
  const own = JSON.parse(fs.readFileSync(path.join(__dirname, 'package.json'), 'utf8'));
  const name = `${own.name}-linux-${arch}`;
  if (!(name in own.optionalDependencies)) {
    throw new Error(`Skink's npm package is for x64 and arm64, and this is ${arch}. On riscv64 or loong64, build Skink from source.`);
  }
  let manifest;
  try {
    manifest = require.resolve(`${name}/package.json`);
  } catch (cause) {
    throw new Error(
      `Skink's binary is in the optional dependency ${name}, which is missing. Install ${own.name} on this platform, without --omit=optional.`,
      { cause },
    );
  }
  const { version } = JSON.parse(fs.readFileSync(manifest, 'utf8'));
  if (version !== own.version) {
    throw new Error(`Skink's packages do not match: ${own.name} is ${own.version}, and ${name} is ${version}. Install the same version of both.`);
  }
  return path.join(path.dirname(manifest), 'bin');
}

module.exports = { binaryFolder };
