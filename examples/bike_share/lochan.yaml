repo: bike_share

# Header values for every asset that does not set its own.
defaults:
  owner: data-team

# Header keys that every asset must have.
requirements:
  fields: [description]
