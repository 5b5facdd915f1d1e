// Imported first. A bundle has neither our native package for locks nor our own files, and would fail later and less clearly.

if (!/\/(dist\/cli\.cjs|setup\/unbundled\.[jt]s)$/.test(import.meta.url ?? ''))
  throw new Error(
    'hermes-state cannot be bundled: mark it external, as with --external:hermes-state in esbuild',
  );
