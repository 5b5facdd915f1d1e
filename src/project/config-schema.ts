import * as z from 'zod/mini';
import { readDuration } from '../model/duration.js';
import { quietly } from '../model/errors.js';
import { parsePattern } from '../model/path.js';
import { RULE_NAMES } from '../union/rule-table.js';

/** A key left empty, as in `fields:`, says nothing. */
function setting<T extends z.ZodMiniType>(
  schema: T,
  description: string,
): z.ZodMiniOptional<z.ZodMiniNullable<T>> {
  const optional = z.nullish(schema);
  z.globalRegistry.add(optional, { description });
  return optional;
}

/** Built on demand: most commands find the config checked already. zod works out the types. */
export function schemas() {
  const path = z.string('must be a path').check(z.minLength(1, 'must be a path'));
  const aboveZero = z.number('must be a number above zero').check(z.positive('must be a number above zero'));
  const duration = z
    .union([z.number(), z.string()], 'must be a duration')
    .check(
      z.refine((text) => (readDuration(text) ?? 0) >= 1, 'must be a duration above zero, such as 300 or 5m'),
    );
  const map = 'must be a map';

  const rule = z.union(
    [
      z.enum(RULE_NAMES),
      z.strictObject({ owner: z.string() }),
      z.strictObject({ by: z.string().check(z.regex(/^[^\][="'*]+$/)) }),
    ],
    `must be ${RULE_NAMES.join(', ')}, { owner: NAME } or { by: KEY }`,
  );

  const rateLimitsSchema = z.record(
    z.string(),
    z.strictObject({ rate: aboveZero, capacity: z.optional(aboveZero) }, 'must be { rate, capacity }'),
    map,
  );

  const agentBlockSchema = z.looseObject({ state_file: path });

  const sections = {
    shared_state: z.strictObject(
      {
        source: setting(
          z.union(
            [path, z.array(path).check(z.minLength(1, 'must name at least one glob'))],
            'must be a glob or a list of globs',
          ),
          'The state files: a glob or a list of globs',
        ),
        merged: setting(path, 'The generated STATE.md'),
        merge_strategy: setting(z.enum(['field_union'], 'must be field_union'), 'How files are merged'),
        fields: setting(
          z.record(z.string().check(z.refine((text) => quietly(() => parsePattern(text)))), rule, {
            error: ({ code }) => (code === 'invalid_key' ? 'is not a field path' : map),
          }),
          'Rules by field path; * is one key, ** any depth',
        ),
        expect_every: setting(
          z.record(z.string(), duration, map),
          'By agent: after how long with no write it is overdue',
        ),
        worktrees: setting(
          z.boolean('must be true or false'),
          "Whether all git worktrees use the main one's state",
        ),
        allow_ignored: setting(
          z.boolean('must be true or false'),
          'Whether files that git ignores may be merged into files that it does not',
        ),
        timestamp_keys: setting(
          z.array(z.string(), 'must be a list of keys'),
          'Keys in which a file may declare its time',
        ),
      },
      map,
    ),
    reports: z.strictObject(
      {
        source: setting(
          path.check(z.regex(/^[^*]*\*[^*]*$/, 'must hold one *, which stands for the agent')),
          "The folders of agents' own reports; the * is the agent",
        ),
        merged: setting(path, 'The folder of generated weekly reports'),
      },
      map,
    ),
    path_leasing: z.strictObject(
      {
        enabled: setting(z.boolean('must be true or false'), 'Whether leases are granted and respected'),
        lease_dir: setting(path, 'The folder of the lease table'),
        default_ttl: setting(duration, 'How long a lease lasts: seconds, or 500ms, 5m, 2h'),
        conflict_strategy: setting(
          z.enum(['wait', 'fail'], 'must be wait or fail'),
          'What to do when a path is leased',
        ),
      },
      map,
    ),
    coordination: z.strictObject(
      {
        url: setting(
          z.string('must be a URL'),
          'A redis:// or rediss:// URL; HERMES_STATE_REDIS_URL overrides it',
        ),
        namespace: setting(
          z.string('must be text').check(z.regex(/^[\w.-]+$/, 'may hold letters, digits, ".", "_" and "-"')),
          "This project's name on the Redis server",
        ),
        durable: setting(
          z.boolean('must be true or false'),
          'Vouches that the Redis server keeps its data, where it cannot show that',
        ),
        local_claims: setting(
          z.boolean('must be true or false'),
          'Says that claims for this checkout alone are meant, even on a runner that is thrown away',
        ),
      },
      map,
    ),
  };

  const configSchema = z.looseObject({
    shared_state: setting(sections.shared_state, 'What is merged, and how'),
    reports: setting(sections.reports, 'Weekly reports'),
    path_leasing: setting(sections.path_leasing, 'Leases on files and folders'),
    rate_limits: setting(rateLimitsSchema, 'Token buckets by name: rate is tokens a second'),
    coordination: setting(sections.coordination, 'Moves leases, claims and buckets to Redis'),
    timezone: setting(
      z.string('must be a name such as UTC or Asia/Shanghai'),
      'The zone for weeks and for times that name none',
    ),
  });

  return { agentBlockSchema, configSchema, rateLimitsSchema, sections };
}

export function configJsonSchema(): object {
  return { title: 'hermes.config.yaml', ...z.toJSONSchema(schemas().configSchema, { target: 'draft-7' }) };
}
