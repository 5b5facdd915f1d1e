import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { lacks } from '../support/programs.js';
import { project, STATE, scratch } from '../support/project.js';
import { freePort, losingReply, redisConfig, redisServer } from '../support/redis.js';
import { opensOf } from '../support/strace.js';

const LIMITS = 'rate_limits: {api: {rate: 0.001, capacity: 2}}\n';
const host = (url, namespace) => project({ 'hermes.config.yaml': redisConfig(url, namespace) + LIMITS });

describe.skipIf(lacks('redis-server'))('with Redis', () => {
  test('checkouts in different places agree, and namespaces never meet', async () => {
    const { url } = await redisServer();
    const [one, two, stranger] = [host(url), host(url), host(url, 'other')];
    const runs = [one, two, one, two, one, two].map(
      (p, i) => p.start(['once', 'k', '--agent', `a${i}`, '--', 'echo', 'ran']).done,
    );
    expect((await Promise.all(runs)).map(({ code, stdout }) => code + stdout).sort()).toEqual([
      '0',
      '0',
      '0',
      '0',
      '0',
      '0ran\n',
    ]);
    one.ok('lease acquire docs --agent a');
    one.ok('rate take api --tokens 2');
    const lines = [
      'lease acquire docs/a.md --agent b --no-wait',
      'write docs/b.md --agent b',
      'rate take api --no-wait',
      'claim take k --agent b',
    ];
    expect([two, stranger].map((p) => lines.map((line) => p.run(line, { input: '' }).code))).toEqual([
      [75, 75, 75, 1],
      [0, 0, 0, 0],
    ]);
    expect([one.exists('.hermes/claims'), one.exists('.hermes/leases')]).toEqual([false, false]);
  });

  test('a runner that lives stays running; one that dies ends as unknown', async () => {
    const { url } = await redisServer();
    const [one, two] = [host(url), host(url)];
    const [living, dying] = ['lives', 'dies'].map((key) =>
      one.start(['once', key, '--agent', 'a', '--', 'sh', '-c', 'echo go; sleep 90']),
    );
    for (const run of [living, dying]) await expect.poll(() => run.stdout).toContain('go');
    await sleep(500);
    dying.signalGroup('SIGKILL');
    expect(two.run('once dies --agent b -- echo ran')).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('unknown'),
    });
    expect(two.json('claim list').find(({ key }) => key === 'lives').status).toBe('running');
  });

  test.each([
    [
      'take',
      'once k --agent a -- echo ran',
      (p) => expect(p.json('claim list')).toMatchObject([{ status: 'done' }]),
    ],
    [
      'book',
      'rate take api --no-wait -- echo ran',
      (p) => expect([1, 2].map(() => p.run('rate take api --no-wait').code)).toEqual([0, 75]),
    ],
    [
      'acquire',
      'lease run f --agent a --no-wait -- echo ran',
      (p) => expect(p.json('lease list')).toEqual([]),
    ],
  ])('a lost reply to %s counts once', async (step, line, check) => {
    const server = await redisServer();
    const proxy = await losingReply(server, step);
    expect(await host(proxy.url).start(line).done).toMatchObject({ code: 0, stdout: 'ran\n' });
    expect(proxy.lost).toBe(1);
    check(host(server.url));
  });

  test.each([
    ['down', (server) => server.crash()],
    ['frozen', (server) => server.process.kill('SIGSTOP')],
  ])('a server that is %s fails closed, and merging goes on', async (_, fail) => {
    const server = await redisServer();
    const p = host(server.url);
    p.ok('set --agent a x=1 --no-merge');
    await fail(server);
    for (const line of [
      'once k --agent a -- echo ran',
      'lease acquire f --agent a',
      'rate take api',
      'set --agent a x=2',
    ]) {
      expect(p.run(`--timeout 300ms ${line}`), line).toMatchObject({
        code: 75,
        stdout: '',
        stderr: expect.stringContaining('unreachable'),
      });
    }
    for (const line of ['merge', 'conflicts', 'get']) p.ok(line);
    p.start('watch');
    p.edit('a', 'x: 3\n');
    await expect.poll(() => p.read(STATE)).toContain('x: 3');
    expect([p.exists('.hermes/claims'), p.exists('.hermes/leases')]).toEqual([false, false]);
  });

  test('in an outage, lease run stops its command before the lease can lapse', async () => {
    const server = await redisServer();
    const p = host(server.url);
    const beat = "process.on('SIGTERM', () => {}); setInterval(() => console.log(Date.now()), 10)";
    const run = p.start([
      'lease',
      'run',
      'f',
      '--agent',
      'a',
      '--ttl',
      '10s',
      '--',
      process.execPath,
      '-e',
      beat,
    ]);
    await expect.poll(() => run.stdout).toContain('\n');
    const [{ expires_at: expiry }] = p.json('lease list');
    server.process.kill('SIGSTOP');
    const { code, stdout } = await run.done;
    expect(code).toBe(75);
    expect(Number(stdout.trim().split('\n').at(-1))).toBeLessThan(Date.parse(expiry));
  });

  test('claims survive a crash of the server, and a runner rides it out', async () => {
    const server = await redisServer();
    const p = host(server.url);
    p.ok('once done --agent a -- true');
    const run = p.start(['once', 'k', '--agent', 'a', '--', 'sh', '-c', 'echo go; read _']);
    await expect.poll(() => run.stdout).toContain('go');
    await server.crash();
    run.stdin.end('\n');
    await sleep(300);
    await server.start();
    expect((await run.done).code).toBe(0);
    expect(['done', 'k'].map((key) => p.ok(`once ${key} --agent b -- echo ran`))).toEqual(['', '']);
  });

  test('tokens never repeat, across the switch from files and a restart that forgot everything', async () => {
    const server = await redisServer('--appendonly', 'no');
    const tokens = [project().json('lease acquire f --agent a').token];
    for (let i = 0; i < 2; i++) {
      tokens.push(host(server.url).json('lease acquire f --agent a --no-wait').token);
      await server.crash();
      await server.start();
    }
    expect([tokens[0] < tokens[1], tokens[1] < tokens[2]]).toEqual([true, true]);
  });

  test('claims made on file still count after the switch, on every host', async () => {
    const { url } = await redisServer();
    const p = project();
    for (const line of [
      'once old -- true',
      'once older -- true',
      'claim take open --ttl 1ms',
      'lease acquire f',
    ])
      p.ok(line, { env: { HERMES_STATE_AGENT: 'a' } });
    p.write('hermes.config.yaml', redisConfig(url));
    expect(p.ok('once old --agent b -- echo ran')).toBe('');
    expect(p.run('lease acquire f --agent b --no-wait').code).toBe(75);
    expect(['older', 'open'].map((key) => host(url).run(`once ${key} --agent b -- echo ran`))).toMatchObject([
      { code: 0, stdout: '' },
      { code: 1, stdout: '' },
    ]);
  });

  test.each([
    [['--appendonly', 'no'], 'appendonly yes'],
    [['--appendonly', 'no', '--save', '60 1'], 'appendonly yes'],
    [['--maxmemory-policy', 'allkeys-lru'], 'maxmemory-policy is allkeys-lru'],
  ])('a server with %j is refused for claims, but serves leases', async (settings, message) => {
    const p = host((await redisServer(...settings)).url);
    expect(p.run('once k --agent a -- echo ran')).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
    p.ok('lease acquire f --agent a');
  });

  test('an operator can vouch for a server that has no appendonly, or for a user with no INFO', async () => {
    const server = await redisServer('--appendonly', 'no');
    server.cli('ACL', 'SETUSER', 'default', '-info');
    const p = host(server.url);
    const once = () => p.run('once k --agent a -- echo ran');
    expect(once()).toMatchObject({ code: 2, stderr: expect.stringContaining('coordination.durable') });
    p.write('hermes.config.yaml', `coordination: {url: "${server.url}", namespace: test, durable: true}`);
    expect([once().stdout, once().stdout]).toEqual(['ran\n', '']);
  });

  test('a damaged record or a newer format never counts as free', async () => {
    const server = await redisServer();
    const p = host(server.url);
    server.cli('HSET', 'hermes-state:{test}:claims', 'k', '{"status":');
    server.cli('HSET', 'hermes-state:{test}:leases', 'f', '[]');
    for (const line of ['once k --agent a -- echo ran', 'lease acquire f --agent a']) {
      expect(p.run(line)).toMatchObject({
        code: 2,
        stdout: '',
        stderr: expect.stringContaining('damaged record'),
      });
    }
    server.cli('HSET', 'hermes-state:{test}:meta', 'format', '2');
    expect(p.run('rate take api')).toMatchObject({ code: 2, stderr: expect.stringContaining('format 2') });
  });

  test.skipIf(lacks('faketime'))("a client's clock has no say", async () => {
    const p = host((await redisServer()).url);
    const at = (offset) => ({ under: ['faketime', '-f', offset] });
    for (const line of [
      'lease acquire f --agent a --ttl 10m',
      'claim take k --agent a',
      'rate take api --tokens 2',
    ])
      p.ok(line, at('-1d'));
    expect(
      ['lease acquire f --agent b --no-wait', 'rate take api --no-wait'].map(
        (line) => p.run(line, at('+1d')).code,
      ),
    ).toEqual([75, 75]);
    expect(p.json('claim list', at('+1d'))[0].status).toBe('running');
  });

  test.skipIf(lacks('openssl'))(
    'TLS and auth work through the URL, and nothing shows the password',
    async () => {
      const [folder, port] = [scratch(), await freePort()];
      const [key, cert] = [`${folder}/key.pem`, `${folder}/cert.pem`];
      const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
      execFileSync(
        'openssl',
        ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject],
        { stdio: 'ignore' },
      );
      await redisServer(
        '--tls-port',
        port,
        '--tls-cert-file',
        cert,
        '--tls-key-file',
        key,
        '--tls-auth-clients',
        'no',
        '--requirepass',
        'hunter2/@',
      );
      const p = project({ 'hermes.config.yaml': 'coordination: {namespace: test}\n' });
      const run = (password, env = { NODE_EXTRA_CA_CERTS: cert }) =>
        p.run('once k --agent a --timeout 1 -- echo ran', {
          env: { ...env, HERMES_STATE_REDIS_URL: `rediss://:${password}@127.0.0.1:${port}/1` },
        });
      const results = [
        run('hunter2%2F%40'),
        run('hunter2'),
        run('hunter2%2F%40', {}),
        run('hunter2/@'),
        run('hunter2%ff'),
      ];
      p.write('hermes.config.yaml', 'coordination: {url: redis://:hunter2@127.0.0.1, namespce: x}\n');
      results.push(p.run('merge --json'));
      p.write('hermes.config.yaml', 'coordination: {url:redis://:hunter2@127.0.0.1}\n');
      results.push(p.run('merge --json'));
      expect(results.map(({ code }) => code)).toEqual([0, 2, 75, 2, 2, 2, 2]);
      expect(JSON.stringify([results, p.tree('.hermes')])).not.toContain('hunter2');
    },
  );
});

test('half a Redis config is an error, never local files', () => {
  for (const config of ['coordination: {namespace: x}', 'coordination: {url: "redis://127.0.0.1:1"}']) {
    expect(project({ 'hermes.config.yaml': config }).run('once k --agent a -- echo ran')).toMatchObject({
      code: 2,
      stdout: '',
    });
  }
});

test.skipIf(lacks('strace'))('the Redis client and the MCP SDK load only where they are used', () => {
  const opens = opensOf(project(), 'once k --agent a -- true');
  expect([/koffi/.test(opens), /ioredis|modelcontextprotocol/.test(opens)]).toEqual([true, false]);
});
