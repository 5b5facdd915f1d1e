import { normalize } from 'node:path';
import * as z from 'zod';
import { badInput } from '../model/errors.js';
import { fitting, MAX_ANSWER, READ_ONLY, required, TOKEN, type Toolbox } from './toolbox.js';

const duration = z.union([z.number(), z.string()]);
const path = z.string().describe('A path inside the project, relative to its root');
const token = TOKEN.describe('The token that acquiring the lease gave');

export function addCoordinationTools(tools: Toolbox): void {
  const agent = tools.agentInput;
  tools.add('claim', {
    description:
      'Make a side effect (a comment, an email, a deploy) happen once across all agents. "take" the key first, and do the work only if that succeeds. Then report "done", or "fail" if it surely did not take effect.',
    input: {
      agent,
      action: z.enum(['take', 'done', 'fail']),
      key: z.string().describe('Names the side effect the same way for every agent, as in comment-pr-47'),
      ttl: duration
        .optional()
        .describe(
          'For take: after this long with no report the outcome is unknown. Seconds, or 5m; default 1h',
        ),
    },
    annotations: { destructiveHint: true, idempotentHint: false },
    run: async (state, { action, key, ttl, ...input }, signal) => {
      const agent = tools.agent(input.agent);
      return [
        await (action === 'take'
          ? state.takeClaim(key, { agent, ttl, signal })
          : state.endClaim(key, action === 'done' ? 'done' : 'failed', { agent })),
      ];
    },
  });
  tools.add('lease', {
    description:
      'Reserve a file or a folder before you read it to change it. "acquire" gives a token: pass it to file_write, "renew" before expires_at, and "release" when you are done.',
    input: {
      agent,
      action: z.enum(['acquire', 'renew', 'release']),
      path,
      token,
      ttl: duration.optional().describe('How long it lasts: seconds, or 5m'),
      wait: z
        .boolean()
        .optional()
        .describe('For acquire: wait up to 20 s for another holder. By default it fails at once'),
    },
    annotations: { destructiveHint: false, idempotentHint: false },
    run: async (state, { action, path, ttl, wait = false, ...input }, cancelled) => {
      const agent = tools.agent(input.agent);
      if (action === 'acquire') {
        const lease = await state.acquireLease(path, { agent, ttl, wait });
        // Nobody will hear this token, so nobody else could end the lease.
        return [cancelled.aborted ? await state.releaseLease(path, lease) : lease];
      }
      const token = required(input.token, 'token', action);
      return [
        await (action === 'renew'
          ? state.renewLease(path, { token, ttl })
          : state.releaseLease(path, { token })),
      ];
    },
  });
  tools.add('coordination_list', {
    description: 'List the leases that are held, or the claims, newest first.',
    input: {
      what: z.enum(['leases', 'claims']),
      prefix: z.string().optional().describe('Only paths or keys that start with this'),
    },
    annotations: READ_ONLY,
    run: async (state, { what, prefix = '' }) => {
      const items =
        what === 'leases'
          ? (await state.leases())
              .filter((lease) => lease.path.startsWith(prefix))
              .map((lease) => ({ ...lease, token: undefined }))
          : (await state.claims()).filter((claim) => claim.key.startsWith(prefix)).reverse();
      return fitting<unknown>(items, 'Call again with a prefix to narrow them.');
    },
  });
  // A lease keeps others out only from when it is taken, and a model may have read the file before that.
  // By reader and path: the version that was read last, whether that read stopped short, and what each agent has written since.
  const seen = new Map<string, { read: string; isShort: boolean; written: Map<string, string> }>();
  const keyOf = (path: string, reader = ''): string => `${reader}/${normalize(path)}`;
  tools.add('file_read', {
    description: 'Read a shared text file, with the version that file_write needs to replace it.',
    input: {
      agent: agent
        .optional()
        .describe('Your own agent name. Give it: your write is then held against this read'),
      path,
      offset: z.int().min(0).optional().describe('The character to start from, for a long file'),
    },
    annotations: READ_ONLY,
    run: async (state, { path, offset = 0, ...input }) => {
      const key = keyOf(path, tools.agentIfNamed(input.agent));
      const { content, version } = await state.read(path);
      const end = offset + MAX_ANSWER;
      const more = content.length > end;
      seen.set(key, { read: version, isShort: more, written: new Map() });
      if (offset === 0 && content.length <= end) return [{ content, version }];
      // Whoever writes back a part as if it were the whole would lose the rest.
      const note = `This is only part of ${content.length} characters. ${more ? `Call again with offset ${end}; the last part has the version.` : 'Write back all parts, not just this one.'}`;
      return [
        {
          content: content.slice(offset, end),
          version: more ? undefined : version,
          part_of: version.slice(0, 6),
        },
        note,
      ];
    },
  });
  tools.add('file_write', {
    description:
      "Write a whole shared file. Replacing one needs if_version from file_read, or the token of your lease on it, so that you never undo another agent's change.",
    input: {
      agent,
      path,
      content: z.string(),
      if_version: z.string().optional().describe('The version that file_read gave'),
      token,
    },
    annotations: { destructiveHint: true, idempotentHint: true },
    run: async (state, { path, content, token, ...input }, signal) => {
      const agent = tools.agent(input.agent);
      const known = seen.get(keyOf(path, agent)) ?? seen.get(keyOf(path));
      if (known?.isShort && token !== undefined && input.if_version === undefined)
        throw badInput(
          `only a part of ${path} was read, so nothing was written`,
          'read it to its end, and write back all parts',
        );
      const last = token === undefined ? undefined : (known?.written.get(agent) ?? known?.read);
      const written = await state.write(path, content, {
        agent,
        ifVersion: input.if_version ?? last,
        token,
        signal,
      });
      known?.written.set(agent, written.version);
      return [written];
    },
  });
  tools.add('rate', {
    description:
      'Share an API\'s rate limit with the other agents. "take" tokens before each request; it waits its turn. After a 429, "pause" the bucket for the Retry-After.',
    input: {
      action: z.enum(['take', 'pause']),
      bucket: z.string().describe("The bucket's name in the project's config"),
      tokens: z.number().optional().describe('For take: how many (default 1)'),
      wait: z.boolean().optional().describe('For take: false fails at once if there are none'),
      duration: duration.optional().describe('For pause: seconds, or 5m'),
    },
    annotations: { destructiveHint: false, idempotentHint: false },
    run: async (state, { action, bucket, duration, ...options }) => {
      if (action === 'take') return [await state.takeTokens(bucket, options)];
      await state.pauseBucket(bucket, required(duration, 'duration', action));
      return [{ name: bucket, paused: duration }];
    },
  });
}
