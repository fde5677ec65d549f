name: leaderboard
on: push
permissions:
  contents: read
jobs:
  smoke:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/nltk_data
          key: downloads-${{ hashFiles('suites/*.yaml') }}
      - run: make leaderboard PRESET=smoke OUT=results
      - run: cat results/README.md >> "$GITHUB_STEP_SUMMARY"
