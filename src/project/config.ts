import { closest, distance } from 'fastest-levenshtein';
import type { ParsedNode } from 'yaml';
import type * as z from 'zod/mini';
import { parseYaml } from '../formats/yaml.js';
import { offsetOf } from '../formats/yaml-locate.js';
import type { Limit } from '../model/bucket.js';
import { readDuration } from '../model/duration.js';
import { brokenInput, type HermesError, problemAt } from '../model/errors.js';
import { toPlain } from '../model/plain.js';
import type { Rule } from '../union/rule-table.js';
import { TIMESTAMP_KEYS } from '../union/rules.js';
import { schemas } from './config-schema.js';

export const CONFIG_FILE = 'hermes.config.yaml';

export const DEFAULT_SOURCES = ['yml', 'yaml', 'json'].map((extension) => `.hermes/state/*.${extension}`);

/** The config with its defaults filled in. Paths are as the user wrote them. */
export interface Config {
  sources: string[];
  /** Top-level blocks with a `state_file`: the block's name, and the file. */
  aliases: [name: string, file: string][];
  merged: string;
  fields: [pattern: string, rule: Rule][];
  timestampKeys: string[];
  reportSource: string;
  reportFolder: string;
  leasing: { enabled: boolean; folder: string; ttl: number; wait: boolean };
  limits: [name: string, limit: Limit][];
  redis: { url?: string; namespace?: string; durable: boolean };
  localClaims: boolean;
  allowIgnored: boolean;
  worktrees: boolean;
  expectEvery: [agent: string, millis: number][];
  timezone: string | undefined;
}

/** A settings file whose faults are reported at their line. */
class Settings {
  readonly data: Record<string, unknown>;
  readonly schemas = schemas();
  private readonly root: ParsedNode | undefined;

  constructor(
    private readonly file: string,
    private readonly text: string,
  ) {
    const { fields, root } = parseYaml(file, text);
    this.data = toPlain(fields ?? new Map()) as Record<string, unknown>;
    this.root = root;
  }

  fault(path: PropertyKey[], message: string, hint: string): HermesError {
    const offset = offsetOf(this.root, path.map(String));
    // With a space missing, as in {url:redis://...}, a key holds the URL and its password.
    const name = path.join('.').replace(/:\/\/.*/s, '://…');
    return brokenInput(problemAt(this.file, this.text, offset, `${name} ${message}`, hint));
  }

  read<T extends z.ZodMiniType>(schema: T, data: unknown, at: string[] = []): z.infer<T> {
    const { error, data: valid } = schema.safeParse(data);
    const issue = error?.issues.find(({ code }) => code === 'unrecognized_keys') ?? error?.issues[0];
    if (!issue) return valid as z.infer<T>;
    const path = [...at, ...issue.path];
    if (issue.code !== 'unrecognized_keys') throw this.fault(path, issue.message, 'see docs/config.md');
    const { sections } = this.schemas;
    const section = path.length === 1 ? sections[path[0] as keyof typeof sections] : undefined;
    const known = section
      ? Object.keys(section.shape)
      : path.includes('fields')
        ? ['owner', 'by']
        : ['rate', 'capacity'];
    const [key = ''] = issue.keys;
    throw this.fault([...path, key], 'is not a setting', `did you mean ${closest(key, known)}?`);
  }
}

function limitsOf(limits: Record<string, { rate: number; capacity?: number }>): Config['limits'] {
  return Object.entries(limits).map(([name, { rate, capacity }]) => [
    name,
    { rate, capacity: capacity ?? Math.max(1, rate) },
  ]);
}

/** Other top-level keys belong to other tools, unless they are nearly one of ours. */
function readAliases(settings: Settings): Config['aliases'] {
  const ours = Object.keys(settings.schemas.configSchema.shape);
  const aliases: Config['aliases'] = [];
  for (const [key, block] of Object.entries(settings.data)) {
    if (ours.includes(key)) continue;
    if (typeof block === 'object' && block !== null && 'state_file' in block) {
      aliases.push([key, settings.read(settings.schemas.agentBlockSchema, block, [key]).state_file]);
      continue;
    }
    const nearest = closest(key.toLowerCase(), ours);
    const slips = distance(key.toLowerCase(), nearest);
    const swapped = [...key].sort().join() === [...nearest].sort().join();
    if (slips <= (nearest.length > 7 || swapped ? 2 : 1)) {
      throw settings.fault([key], 'is not a section', `did you mean ${nearest}?`);
    }
  }
  return aliases;
}

export function parseConfig(file: string, text: string): Config {
  const settings = new Settings(file, text);
  const aliases = readAliases(settings);
  const given = settings.read(settings.schemas.configSchema, settings.data);
  const { shared_state: state, reports, path_leasing: leasing, coordination } = given;
  return {
    sources: [state?.source ?? DEFAULT_SOURCES].flat(),
    aliases,
    merged: state?.merged ?? '.hermes/STATE.md',
    fields: Object.entries(state?.fields ?? {}),
    timestampKeys: state?.timestamp_keys ?? TIMESTAMP_KEYS,
    reportSource: reports?.source ?? 'agents/*/reports',
    reportFolder: reports?.merged ?? 'merged/weekly',
    leasing: {
      enabled: leasing?.enabled ?? true,
      folder: leasing?.lease_dir ?? '.hermes/leases',
      ttl: Math.round(readDuration(leasing?.default_ttl ?? 300) as number),
      wait: leasing?.conflict_strategy !== 'fail',
    },
    limits: limitsOf(given.rate_limits ?? {}),
    redis: {
      url: coordination?.url || undefined,
      namespace: coordination?.namespace ?? undefined,
      durable: coordination?.durable ?? false,
    },
    localClaims: coordination?.local_claims ?? false,
    expectEvery: Object.entries(state?.expect_every ?? {}).map(([agent, every]) => [
      agent,
      readDuration(every) as number,
    ]),
    worktrees: state?.worktrees ?? false,
    allowIgnored: state?.allow_ignored ?? false,
    timezone: given.timezone || undefined,
  };
}

export function parseRateLimits(file: string, text: string): Config['limits'] {
  const settings = new Settings(file, text);
  const { rate_limits: nested } = settings.data;
  return limitsOf(
    settings.read(settings.schemas.rateLimitsSchema, nested ?? settings.data, nested ? ['rate_limits'] : []),
  );
}
