repo: churn
version: 1.0.0
sources:
  gym:
    secret: gym
    into: bronze
    tables:
      members: {tests: [{unique: id}]}
      visits: {incremental: id}
