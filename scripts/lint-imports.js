import { readdirSync, readFileSync } from 'node:fs';
import { checkImports } from './import-rules.js';

const paths = ['schema', 'subsystems', 'relay', 'perf']
  .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => `${folder}/${name}`))
  .filter((path) => /(?<!\.test)\.tsx?$/.test(path) && !path.startsWith('relay/test/'));
const faults = checkImports(new Map(paths.map((path) => [path, readFileSync(path, 'utf8')])));
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
