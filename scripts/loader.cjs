#!/usr/bin/env node
// The build copies this file to `quorate.js`. It runs the CLI's chunks with the bytecode that the
// build made for them, since compiling takes a quarter of a `check`.
'use strict';
const { existsSync, readFileSync } = require('node:fs');
const { Script } = require('node:vm');

const chunks = `${__dirname}/cli`;
// Only ever from beside the code, and only from the same Node on the same kind of machine.
const bytecode = `${chunks}/${process.version}-${process.platform}-${process.arch}`;
const modules = new Map();

function load(name) {
  if (!name.startsWith('./')) return require(name);
  if (!modules.has(name)) {
    const filename = `${chunks}/${name.slice(2)}`;
    const cache = `${bytecode}/${name}.bin`;
    // If V8 rejects the bytecode, as it does under other flags, it compiles the source.
    const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
    const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });
    const module = { exports: {} };
    modules.set(name, module);
    script.runInThisContext()(module, module.exports, load);
  }
  return modules.get(name).exports;
}

load('./main.js');
