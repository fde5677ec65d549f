name: leaderboard
on: push
permissions:
  contents: read
jobs:
  smoke:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cache/uv
            ~/.cache/huggingface
            ~/nltk_data
          key: downloads-${{ hashFiles('pyproject.toml', 'suites/**/*.yaml', 'baselines/*.yaml') }}
      - run: pip install uv && uv pip install --system --torch-backend cpu .
      - run: for suite in nli-ood sentiment-ood sst2-ood; do robench run --suite "$suite" --preset smoke; done
      - run: cat results/README.md >> "$GITHUB_STEP_SUMMARY"
