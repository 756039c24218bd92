#!/usr/bin/env node
import { loadProgram } from './load.ts';

await loadProgram().run();
