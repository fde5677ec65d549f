summary: Three-class sentiment. Train on TweetEval; test on it and on reviews and financial text.
labels: [negative, neutral, positive]
base:
  start: sentence-transformers/all-MiniLM-L6-v2
  training: {steps: 1000, batch_size: 32, learning_rate: 1e-4, warmup_steps: 100}
masked_lm: distilbert/distilroberta-base
relabeller: cardiffnlp/twitter-roberta-base-sentiment-latest
max_length: 512

train:
  hub: cardiffnlp/tweet_eval
  config: sentiment
  split: train
  text: text
  label: label
  limit: 12000
validation:
  hub: cardiffnlp/tweet_eval
  config: sentiment
  split: validation
  text: text
  label: label
  rule: TweetEval's validation split, for choosing settings.
  citation: Rosenthal et al. 2017, Barbieri et al. 2020
  licence: CC BY 3.0 and Twitter's terms

tests:
  tweeteval:
    hub: cardiffnlp/tweet_eval
    config: sentiment
    split: test
    text: text
    label: label
    domain: in
    limit: 3000
    rule: The labels as published.
    citation: Rosenthal et al. 2017, Barbieri et al. 2020
    licence: CC BY 3.0 and Twitter's terms
  imdb:
    hub: stanfordnlp/imdb
    config: plain_text
    split: test
    text: text
    label: label
    label_map: {neg: negative, pos: positive}
    among: [negative, positive]
    limit: 500
    rule: Two classes. The prediction is the larger of negative and positive.
    citation: Maas et al. 2011
  fiqa:
    file: task1_post_ABSA_train.json
    published: {folder: fiqa_2018, manual: "https://sites.google.com/view/fiqa (task 1, training data)"}
    text: sentence
    label: info.0.sentiment_score
    thresholds: {cuts: [0], labels: [negative, positive]}
    label_map: {"0": null}
    among: [negative, positive]
    rule: The sign of a post's score; a score of zero is no label. The prediction is the larger of negative and positive.
    citation: Maia et al. 2018
    licence: not confirmed; treat as non-commercial
  stock-tweets:
    file: tweets_labelled_09042020_16072020.csv
    published: {folder: stock_market_tweets, manual: "https://doi.org/10.21227/g8vy-5w61"}
    text: text
    label: sentiment
    rule: The 1,300 labelled tweets. An empty label is not neutral.
    citation: Taborda et al. 2021
    licence: IEEE DataPort's and Twitter's terms
  yelp:
    hub: Yelp/yelp_review_full
    config: yelp_review_full
    split: test
    text: text
    label: label
    label_map: {1 star: negative, 2 star: negative, 3 stars: neutral, 4 stars: positive, 5 stars: positive}
    limit: 500
    rule: One or two stars are negative, three neutral, four or five positive.
    citation: Zhang, Zhao and LeCun 2015
    licence: Yelp Dataset Agreement (non-commercial)
  phrasebank:
    hub: warwickai/financial_phrasebank_mirror
    split: train
    text: sentence
    label: label
    label_map: {0: negative, 1: neutral, 2: positive}
    limit: 1000
    rule: The labels at 50% agreement. Always answering neutral scores 59%.
    citation: Malo et al. 2014
    licence: CC BY-NC-SA 3.0
  amazon:
    hub: SetFit/amazon_reviews_multi_en
    split: test
    text: text
    label: label
    label_map: {0: negative, 1: negative, 2: neutral, 3: positive, 4: positive}
    limit: 1000
    rule: One or two stars are negative, three neutral, four or five positive. The body without its title.
    citation: Keung et al. 2020
    licence: Amazon's, for non-commercial research

edit: {max_share: 0.2}
attacks: [standard, bae-r]
agreement: {rows: 100}
method:
  sample: 1200
  # Luu's five epochs over 1,200 rows and their edits, as a fixed number of steps that the control shares.
  training: {steps: 1500, batch_size: 8, learning_rate: 1e-5, warmup_steps: 50, mixed_precision: true}
baselines: [untrained, luu-2023]
baseline_settings:
  online: &pool {training: {learning_rate: 1e-4}}
  freelb: *pool
  r-drop: *pool
  robench-2: *pool

presets:
  laptop:
    pins: sentiment-ood
    # These two must be downloaded by hand, so the mean out of domain is given without them.
    tests: {fiqa: {domain: other}, stock-tweets: {domain: other}}
    attack: {rows: 500, family_rows: 100}
    attacked_rows: 100
  # A table of their own, since each further method widens the correction behind the headline's ranks.
  ablations:
    pins: sentiment-ood
    tests: {fiqa: null, stock-tweets: null}
    attack: {rows: 500, family_rows: 0}
    attacks: [standard]
    agreement: {rows: 0}
  smoke:
    notice: The smoke preset proves the wiring. Its figures are too few to compare methods by.
    base: {rows: 2000, training: {steps: 100, batch_size: 16, warmup_steps: 10}}
    max_length: 128
    train: {limit: 200}
    test_rows: 40
    attacked_rows: 12
    agreement: {rows: 4}
    method: {sample: 12, training: {steps: 4, warmup_steps: 1}}
    baseline_settings:
      online: &few {training: {steps: 4, batch_size: 8, warmup_steps: 1}}
      robench-2: *few
      freelb: *few
      r-drop: *few
  paper:
    model: cardiffnlp/twitter-roberta-base-sentiment
    model_labels: {0: negative, 1: neutral, 2: positive}
    masked_lm: FacebookAI/roberta-large
    train: {limit: null}
    tests:
      tweeteval: {limit: null}
      imdb: {limit: null}
      yelp: {limit: null}
      phrasebank: {limit: null}
      amazon: {limit: null}
    attacked_rows: 750
    attack: {rows: 5000, family_rows: 1000}
    agreement: {rows: 750}
    baseline_settings:
      online: &many {training: {steps: 2000, learning_rate: 1e-5, warmup_steps: 100}}
      robench-2: *many
      freelb: *many
      r-drop: *many
