// What the hooks remember of a harness's session or subagent. Losing it only makes them say a thing again.

import { dirname, join } from 'node:path';
import { append, keepNewest, makeFolder } from '../fs/plain.js';
import { cachedBytes, statOf } from '../fs/read.js';
import { quietly } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { prepareRun } from '../project/locks.js';
import type { Project } from '../project/project.js';

const RUN_FORMAT = 1;
const MAX_RUNS = 500;

interface Line {
  /** The agent name that the run has taken. */
  name?: string;
  /** Digests of what it has been told. */
  told?: string[];
}

/** Its file is only added to, since the hooks of one run may overlap. */
export class Run {
  private readonly file: string;

  constructor(
    private readonly project: Project,
    readonly id: string,
  ) {
    this.file = join(project.sharedRun, 'runs', digest(id));
  }

  private lines(): Line[] {
    const lines = (statOf(this.file) && cachedBytes(this.file)?.toString().split('\n')) || [];
    return lines.map((line) => quietly(() => JSON.parse(line))).filter((line) => line?.format === RUN_FORMAT);
  }

  private add(line: Line): void {
    quietly(() => {
      prepareRun(this.project);
      makeFolder(dirname(this.file));
      append(this.file, `${JSON.stringify({ format: RUN_FORMAT, ...line })}\n`);
      keepNewest(dirname(this.file), MAX_RUNS);
    });
  }

  /** The names that it has taken, the last one first. */
  get names(): string[] {
    return this.lines()
      .flatMap(({ name }) => name ?? [])
      .reverse();
  }

  takeName(name: string): void {
    this.add({ name });
  }

  /** Gives the matters that the run has not been told of. From now on it has been. */
  untold<T>(matters: T[], keyOf: (matter: T) => string = String): T[] {
    const told = new Set(this.lines().flatMap(({ told = [] }) => told));
    const fresh = matters.filter((matter) => !told.has(digest(keyOf(matter))));
    if (fresh.length) this.add({ told: fresh.map((matter) => digest(keyOf(matter))) });
    return fresh;
  }
}
