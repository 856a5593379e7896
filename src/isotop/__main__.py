from isotop.cli import main

raise SystemExit(main())
