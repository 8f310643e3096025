select * from {{ source('files', 'stores') }} -- It ends in a comment.
